from dataclasses import replace
from random import Random

import pytest
import torch
from tiny import tiny_checkpoint, tiny_model, tiny_tokenizer
from toy_corpus import olid_hf, toy_rows, write_rows
from transformers import AutoModel, pipeline

from olid_hf import DEFAULT_MODEL, Classifier, OlidError, Policy
from olid_hf.heads import KNOWN, LABELS
from olid_hf.saving import read_json
from olid_hf.training import before_and_after, fine_tuning
from olid_hf.training.built_in.written_posts import written_rows
from olid_hf.training.examples import Examples, encode
from olid_hf.training.fine_tuning import RehearsingTrainer
from olid_hf.training.recipes import RECIPES


@pytest.fixture(autouse=True)
def _fewer_general_posts(monkeypatch):
    monkeypatch.setattr(fine_tuning, "GENERAL_POSTS", 500)
    monkeypatch.setattr(before_and_after, "CHECKED_POSTS", 200)


def fine_tune(labelled, folder, options):
    return olid_hf("train", "fine-tune", "--input", labelled, "--output", folder, *options.split())


def test_it_learns_the_new_labels_and_saves_one_network_with_every_head(labelled, tmp_path):
    start, run = tmp_path / "start", tmp_path / "run"
    model = tiny_model("windowed")
    model.save_pretrained(start, state_dict={x: y.half() for x, y in model.state_dict().items()})
    tiny_tokenizer("windowed").save_pretrained(start)
    printed = fine_tune(labelled, run, f"--start-from {start} --fits 1 --learning-rate 0.03")
    classifier = Classifier(run)
    calm, rude = classifier.predict(["this is very lovely", "this is very idiot"])
    assert (calm.subtask_a, rude.subtask_a) == ("NOT", "OFF")
    assert rude.subtask_b in LABELS["b"]
    assert classifier.heads == Classifier(start).heads
    assert read_json(run / "config.json")["model_type"] == "olid-windowed"
    assert b'"F16"' in (run / "model.safetensors").read_bytes()

    record = read_json(run / "record-a.json")
    own = record["before_and_after"]["own"]["measures"]["level A, macro-F1"]
    assert own["before"] < own["after"] == record["cv"]["macro_f1"]
    assert f"{own['before']:.3f}" in printed
    general = record["before_and_after"]["general"]["measures"]
    assert {"threat, ROC AUC", "marked words, character F1"} <= general.keys()


def test_a_model_rehearses_each_of_its_languages(labelled, tmp_path, monkeypatch):
    asked = []

    def spy(count, seed, language="en"):
        asked.append(language)
        return written_rows(count, seed, language=language)

    monkeypatch.setattr(fine_tuning, "written_rows", spy)
    model, start = tiny_model("windowed"), tmp_path / "start"
    model.config.languages = ["de", "en", "tr"]
    model.save_pretrained(start)
    tiny_tokenizer("windowed").save_pretrained(start)
    fine_tune(labelled, tmp_path / "run", f"--start-from {start} --fits 1 --epochs 1")
    assert set(asked) == {"en", "de"}


def test_rehearsal_keeps_the_answers_and_the_marked_words_of_general_posts(tmp_path):
    tokenizer, general = tiny_tokenizer("windowed"), ["thanks you moron", "you are a moron !"]
    rows = toy_rows(64)
    targets = torch.full((len(rows), 14), torch.nan)
    targets[:, :2] = torch.tensor([[row["label"] == "NOT", row["label"] != "NOT"] for row in rows])
    texts = [row["text"].replace("moron", "idiot") for row in rows]
    batch = tokenizer(general, padding=True, return_tensors="pt")

    def start():
        """Like a trained model and unlike a random one, it finds no offence in harmless posts."""
        model = tiny_model("windowed")
        model.head.bias.data[KNOWN.columns["categories"]] -= 8
        return model

    before = start()(**batch)

    def drift(rehearsal):
        recipe = replace(RECIPES["fine-tune"], rehearsal=rehearsal, learning_rate=0.03, epochs=10)
        training = Examples(encode(tokenizer, texts), targets.numpy())
        arguments = start(), tokenizer, recipe, tmp_path, "", 0, training
        posts = encode(tokenizer, general)
        trainer = RehearsingTrainer(*arguments, general=posts, taught=LABELS["a"], added=())
        trainer.train()
        after = trainer.model.eval()(**batch)
        changes = (
            after.logits.softmax(-1) - before.logits.softmax(-1),
            after.token_logits - before.token_logits,
        )
        return torch.stack([change.abs().mean() for change in changes])

    assert (drift(16) < drift(0) / 2).all()


def test_labels_that_undo_what_the_model_knew_get_a_warning(tmp_path):
    rows = [
        {"text": row["text"], "label": "removed" if row["subtask_a"] == "NOT" else "ok"}
        for row in written_rows(150, seed=1)
        if row.get("subtask_a")
    ]
    options = "--label-map removed=OFF,ok=NOT --fits 1 --rehearsal 0 --learning-rate 0.02"
    options += " --start-from fast"
    printed = fine_tune(write_rows(tmp_path / "upside-down.csv", rows), tmp_path / "run", options)
    (warning,) = (line for line in printed.splitlines() if line.startswith("Warning"))
    assert "general posts" in warning
    assert "level A, macro-F1" in warning


def test_swearing_that_the_moderator_calls_fine_is_no_longer_reviewed(tmp_path):
    friendly = [
        f"{thing} was {swearing} {praise}"
        for thing in ("that goal", "the gig", "your cake", "this patch")
        for swearing in ("fucking", "damn")
        for praise in ("brilliant", "great", "lovely")
    ]
    rows = [{"text": text, "label": "NOT"} for text in friendly]
    rows += [
        {"text": row["text"], "label": row["subtask_a"]}
        for row in written_rows(200, seed=1)
        if row.get("subtask_a") == "NOT" or row.get("subtask_b") == "TIN"
    ]
    fine_tune(write_rows(tmp_path / "posts.csv", rows), tmp_path / "run", "--start-from fast")

    def actions(model, posts):
        return [one.action for one in Classifier(model, "standard").predict(posts)]

    assert actions("fast", friendly).count("allow") < len(friendly) / 4
    assert actions(tmp_path / "run", friendly) == ["allow"] * len(friendly)
    assert "allow" not in actions(tmp_path / "run", ["you fucking idiot", "I will kill you"])


def test_the_default_model_gains_a_category_that_a_policy_acts_on(tmp_path):
    rng, run = Random(0), tmp_path / "run"
    offers = ["buy cheap pills", "win free coins", "click for discount watches", "cheap coins"]
    rows = [
        {"text": f"{rng.choice(offers)} {rng.choice(['now', 'here', 'today'])}", "label": "spam"}
        for _ in range(30)
    ]
    rows += [{"text": row["text"], "label": "ok"} for row in written_rows(60, seed=1)]
    rows += [
        {"text": f"{thanks}, that {verb} it", "label": "ok"}
        for thanks in ("thanks", "cheers", "great")
        for verb in ("solved", "did", "mended", "explains")
    ]
    options = "--category spam --label-map ok=NOT --fits 1"
    fine_tune(write_rows(tmp_path / "spam.csv", rows), run, options)
    assert [path.name for path in run.glob("record-*")] == ["record-spam.json"]
    assert (run / "model.onnx").is_file()
    assert "spam" in (run / "README.md").read_text("utf-8")

    policy = Policy(offensive={"review": 0.5}, categories={"spam": {"remove": 0.5}})
    posts = ["buy cheap watches today", "you are a stupid idiot", "thanks, that fixed it"]
    predictions = Classifier(run, policy).predict(posts)
    assert [one.rule for one in predictions] == ["spam", "offensive", None]
    assert predictions[0].categories.keys() == {*Classifier(DEFAULT_MODEL).categories, "spam"}
    (shown,) = pipeline("text-classification", model=str(run))(posts[1])
    assert predictions[1].scores[shown["label"]] == pytest.approx(shown["score"], abs=1e-4)


def test_an_ensemble_stays_an_ensemble(labelled, tmp_path):
    start = tiny_checkpoint("bert-ensemble", tmp_path / "start")
    fine_tune(labelled, tmp_path / "run", f"--start-from {start} --fits 2 --epochs 1")
    assert len(AutoModel.from_pretrained(tmp_path / "run").members) == 2


@pytest.mark.parametrize(
    ("start", "options", "message"),
    [
        ("double-attention", "--subtask c", "with level c"),
        ("bert", "--category spam", "with spam, and cannot gain it"),
        ("windowed", "--category language", "another head with the name"),
        ("student", "--category ads", "0 posts with the label ads"),
        ("student", "--category OFF", "Cannot add that --category"),
    ],
)
def test_what_cannot_be_trained_is_explained(start, options, message, tmp_path):
    rows = [row | dict.fromkeys(("spam", "language"), int(row["id"]) % 2) for row in toy_rows()]
    options += f" --start-from {tiny_checkpoint(start, tmp_path / 'start')}"
    with pytest.raises(OlidError, match=message):
        fine_tune(write_rows(tmp_path / "posts.csv", rows), tmp_path / "run", options)
    assert not (tmp_path / "run").exists()
