import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import softmax
from tiny import TEXTS, tiny_checkpoint, tiny_model, tiny_tokenizer
from toy_corpus import olid_hf as command
from toy_corpus import toy_rows
from transformers import AutoModel, Trainer, TrainingArguments

import olid_hf
from olid_hf import OlidError
from olid_hf.evaluation.scores import macro_f1
from olid_hf.saving import read_json
from olid_hf.training.job import make_job
from olid_hf.training.recipes import RECIPES


def test_a_new_network_has_its_vectors_and_the_changes_asked_for(vectors):
    texts = [row["text"] for row in toy_rows()]
    model, tokenizer = olid_hf.new_model(
        "bilstm-attention", "c", texts=texts, vectors=vectors, hidden_size=7, dropout=0.0
    )
    assert (model.config.hidden_size, model.config.dropout, model.config.num_layers) == (7, 0, 1)
    assert model.embeddings.weight[1:].norm(dim=1) == pytest.approx(1, abs=1e-5)
    output = model(
        **tokenizer(texts[:2], padding=True, return_tensors="pt"), labels=torch.tensor([0, 2])
    )
    assert output.logits.shape == (2, 3)
    assert output.loss.requires_grad


def test_an_encoder_needs_no_texts(encoder):
    model, _ = olid_hf.new_model("hierarchical", "all", encoder=encoder)
    assert model.config.head_list.names == ("a", "b", "c")


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["bilstm"], {"hiden_size": 3}, "no setting 'hiden_size'"),
        (["bilstm", "d"], {}, "no subtask 'd'"),
        (["bert", "all"], {}, "one head"),
        (["fine-tune"], {}, "AutoModel"),
        (["lexicon-attention"], {}, "lexicon="),
    ],
)
def test_what_cannot_be_built_says_why(arguments, options, message):
    with pytest.raises(OlidError, match=message):
        olid_hf.new_model(*arguments, **options)


def test_sizes_reach_the_vectors_and_the_tokenizer(encoder, vectors):
    options = {"texts": ["you idiot"], "embedding_size": 10, "max_tokens": 100}
    model, tokenizer = olid_hf.new_model("stacked-bilstm", "c", vectors=encoder, **options)
    assert model.embeddings.embedding_dim == 10
    assert len(tokenizer("you " * 200, truncation=True).input_ids) == model.config.max_tokens == 100
    with pytest.raises(OlidError, match="cannot take embedding_size=10"):
        olid_hf.new_model("stacked-bilstm", "c", vectors=vectors, **options)


@pytest.mark.parametrize("recipe", ["bert", "hierarchical"])
def test_an_encoders_settings_are_obeyed_or_refused_by_name(recipe, encoder):
    plain, _ = olid_hf.new_model(recipe, encoder=encoder)
    model, tokenizer = olid_hf.new_model(
        recipe, encoder=encoder, hidden_dropout_prob=0.25, max_tokens=12
    )
    assert 0.25 in {part.p for part in model.modules() if isinstance(part, torch.nn.Dropout)}
    assert torch.equal(*(one.get_input_embeddings().weight for one in (model, plain)))
    assert tokenizer.model_max_length == 12
    for name, message in [("intermediate_size", "do not fit your"), ("depth", "no setting")]:
        with pytest.raises(OlidError, match=f"{message} '?{name}"):
            olid_hf.new_model(recipe, encoder=encoder, **{name: 3})


def test_three_heads_train_with_the_pages_metric(encoder, tmp_path):
    model, tokenizer = olid_hf.new_model("hierarchical", "all", encoder=encoder)
    labels = [[0, -100, -100], [1, 0, 2], [1, 1, -100]]
    posts = [{**tokenizer(text), "labels": ids} for text, ids in zip(TEXTS, labels, strict=False)]
    trainer = Trainer(
        model,
        TrainingArguments(tmp_path, num_train_epochs=1, eval_strategy="epoch", use_cpu=True),
        train_dataset=posts,
        eval_dataset=posts,
        processing_class=tokenizer,
        compute_metrics=olid_hf.MacroF1().for_trainer,
    )
    trainer.train()
    assert {f"eval_macro_f1_{level}" for level in "abc"} <= trainer.state.log_history[0].keys()


def test_offsets_help_a_rare_class_and_travel_with_an_ensemble():
    rng = np.random.default_rng(0)
    true = (rng.random(2000) < 0.1).astype(int)
    logits = np.column_stack([np.full(2000, 2.7), true + rng.normal(size=2000)])
    offsets = olid_hf.fit_offsets(logits, true)
    assert offsets == pytest.approx(olid_hf.fit_offsets(softmax(logits, axis=1), true))
    assert (
        macro_f1(true, (logits + offsets).argmax(1), 2) > macro_f1(true, logits.argmax(1), 2) + 0.05
    )

    members = [tiny_model("double-attention", seed) for seed in range(2)]
    inputs = tiny_tokenizer("double-attention")(TEXTS[0], return_tensors="pt")
    plain, moved = (olid_hf.ensemble(members, x)(**inputs).logits[0] for x in (None, offsets))
    assert (moved - plain).tolist() == pytest.approx(offsets, abs=1e-5)


@pytest.mark.parametrize("blank", [0, np.nan])
def test_posts_that_were_never_scored_move_no_offset_and_are_not_compared(olid_dir, blank):
    true = np.array(olid_hf.recorded("bilstm", "b", "held_out")["label"])
    folds = olid_hf.folds("b")
    ran = folds[0][1]
    logits = np.full((len(true), 2), blank, dtype=float)
    noise = np.random.default_rng(0).normal(size=len(ran))
    logits[ran] = np.column_stack([np.full(len(ran), 2.7), true[ran] + noise])
    offsets = olid_hf.fit_offsets(logits, true)
    assert offsets.tolist() == olid_hf.fit_offsets(logits[ran], true[ran]).tolist()
    assert offsets[1] > 0

    decisions = olid_hf.held_out_decisions(logits, true, folds)
    assert np.flatnonzero(decisions != -100).tolist() == ran
    mine = olid_hf.compare({"mine": decisions}, "b", folds=[0], against=[]).results["mine"]
    assert mine.macro_f1 == pytest.approx(macro_f1(true[ran], decisions[ran], 2))
    with pytest.raises(OlidError, match=r"folds=\[0\]"):
        olid_hf.compare({"mine": decisions}, "b", folds=range(5))


def test_held_out_decisions_are_those_behind_a_runs_figure(labelled, vectors, tmp_path):
    command(
        "train",
        "bilstm",
        "--input",
        labelled,
        "--vectors",
        vectors,
        "--epochs",
        1,
        "--output",
        tmp_path,
    )
    table = pd.read_csv(tmp_path / "out-of-fold-a.csv")
    folds = [([], np.flatnonzero(table["fold"] == fold)) for fold in range(5)]
    true = (table["true"] == "OFF").astype(int)
    decisions = olid_hf.held_out_decisions(table[["NOT", "OFF"]], true, folds)
    assert decisions.tolist() == (table["label"] == "OFF").tolist()


def test_seeds_share_their_folds_and_give_a_spread(labelled, vectors, tmp_path):
    options = ["--input", labelled, "--vectors", vectors, "--epochs", 1, "--fits", 1]
    printed = command("train", "bilstm", *options, "--seeds", 2, "--output", tmp_path)
    first, second = (pd.read_csv(tmp_path / f"seed-{x}" / "out-of-fold-a.csv") for x in (0, 1))
    assert first["id"].tolist() == second["id"].tolist()
    assert first["OFF"].tolist() != second["OFF"].tolist()
    runs = [read_json(tmp_path / f"seed-{x}" / "record-a.json")["cv"]["macro_f1"] for x in (0, 1)]
    spread = read_json(tmp_path / "seeds.json")["a"]["held-out"]
    assert spread["standard_deviation"] == pytest.approx(np.std(runs, ddof=1))
    assert f"{np.mean(runs):.3f} ± " in printed
    with pytest.raises(OlidError, match="fold_seed was 0"):
        command("train", "bilstm", *options, "--seed", 1, "--output", tmp_path / "seed-1")


def test_an_ensemble_of_stock_encoders_gives_its_members_attentions():
    model, tokenizer = tiny_model("bert-ensemble"), tiny_tokenizer("bert")
    for side in ("right", "left"):
        inputs = tokenizer(
            ["you", "you are an idiot"], padding=True, padding_side=side, return_tensors="pt"
        )
        layers = model(**inputs, output_attentions=True).attentions
        alone = tokenizer("you", return_tensors="pt")
        own = [member(**alone, output_attentions=True).attentions[-1] for member in model.members]
        read = inputs.attention_mask[0].bool()
        torch.testing.assert_close(layers[-1][0][:, read][:, :, read], torch.cat(own, 1)[0])


def test_the_folds_are_those_of_a_run(olid_dir):
    corpus = make_job(RECIPES["bilstm"], "b").corpus
    for index, (train, held_out) in enumerate(olid_hf.folds("b")):
        assert tuple([corpus.rows[i] for i in part] for part in (train, held_out)) == corpus.split(
            index
        )


@torch.no_grad()
def test_an_ensemble_gives_the_mean_probability():
    members = [tiny_model("student", seed) for seed in range(2)]
    inputs = tiny_tokenizer("student")(TEXTS, padding=True, return_tensors="pt")
    mean = np.mean([member(**inputs).logits.softmax(-1).numpy() for member in members], axis=0)
    assert olid_hf.ensemble(members)(**inputs).logits.softmax(-1) == pytest.approx(mean, abs=1e-6)


def test_members_with_other_tokenizers_are_refused(tmp_path):
    folders = [tiny_checkpoint("student", tmp_path / name) for name in "ab"]
    file = folders[1] / "tokenizer.json"
    file.write_text(file.read_text("utf-8").replace('"moron"', '"maroon"'), "utf-8")
    with pytest.raises(OlidError, match="tokenizers differ"):
        olid_hf.ensemble([AutoModel.from_pretrained(folder) for folder in folders])


def test_a_subclass_that_would_load_as_its_parent_is_refused():
    parent = tiny_model("student")
    changed = type("Changed", (type(parent),), {})(parent.config)
    with pytest.raises(OlidError, match="Changed would not load as itself"):
        olid_hf.ensemble([changed])
