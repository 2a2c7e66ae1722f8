"""Heads and corpora are data: none of this needs a change to the package."""

from dataclasses import replace
from random import Random

import pytest
from toy_corpus import FILLER, olid_hf, toy_rows, write_rows
from transformers import pipeline

from olid_hf import Classifier, OlidError
from olid_hf.data import readers
from olid_hf.data.catalogue import CORPORA, Entry
from olid_hf.data.folds import pooled_fold
from olid_hf.saving import read_json

HEADS = """
[[heads]]
name = "mood"
labels = ["glad", "cross"]

[[heads]]
name = "heat"
labels = ["mild", "fierce"]
parent = "cross"

[[heads]]
name = "about"
labels = ["weather"]
exclusive = false
"""
POSTS = ["so very lovely", "stupid day day so", "the idiot post"]


def labelled_rows(count):
    rng, rows = Random(0), []
    for index in range(count):
        word, mood, heat = [
            ("lovely", "glad", ""),
            ("stupid", "", "mild"),
            ("idiot", "cross", "fierce"),
        ][index % 3]
        is_weather = rng.random() < 0.5
        words = [*rng.choices(FILLER, k=1), word, *["day", "day"] * is_weather]
        rng.shuffle(words)
        row = {"id": index, "text": " ".join(words), "mood": mood, "heat": heat}
        row |= {"glad": "", "cross": "", "weather": "yes" if is_weather else "no"}
        if index % 5 == 0:
            row |= {"heat": "", "weather": ""}
        elif index % 5 == 1:
            glad = 0.8 if word == "lovely" else 0.2
            row |= {"glad": glad, "cross": 1 - glad, "weather": 0.9 if is_weather else 0.1}
        rows.append(row)
    return rows


@pytest.fixture(scope="module")
def run(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("heads")
    (folder / "heads.toml").write_text(HEADS)
    write_rows(folder / "posts.csv", labelled_rows(240))
    options = "--fits 2 --epochs 10 --batch-size 16 --learning-rate 0.02 --dropout 0"
    files = ["--input", folder / "posts.csv", "--heads", folder / "heads.toml"]
    files += ["--encoder", encoder, "--output", folder / "run"]
    olid_hf("train", "hierarchical", *files, *options.split())
    return folder / "run"


def test_the_run_has_a_record_of_each_head_and_a_card(run):
    mood, heat, about = (
        read_json(run / f"record-{x}.json")["cv"] for x in ("mood", "heat", "about")
    )
    assert min(mood["macro_f1"], heat["macro_f1"], about["per_label"]["weather"]["roc_auc"]) > 0.9
    assert heat["rows"] < mood["rows"]
    card = (run / "README.md").read_text("utf-8")
    assert all(word in card for word in ("fierce", "weather", f"{mood['macro_f1']:.3f}"))


def test_the_exported_model_follows_the_heads_as_a_pipeline_does(run):
    olid_hf("export", run)
    assert (run / "model.onnx").is_file()
    glad, mild, fierce = Classifier(run).predict(POSTS)
    assert glad.other_labels == {"mood": "glad", "heat": None}
    assert (mild.label("heat"), fierce.label("heat")) == ("mild", "fierce")
    assert fierce.categories["weather"] < 0.5 < mild.categories["weather"]
    (shown,) = pipeline("text-classification", str(run), model_kwargs={"subtask": "about"})(
        POSTS[1]
    )
    assert shown["score"] == pytest.approx(mild.categories["weather"], abs=1e-4)


@pytest.mark.parametrize("head", ["mood", "heat", "about"])
def test_the_model_and_what_it_predicted_are_evaluated_alike(run, head, tmp_path):
    posts, predicted = run.parent / "posts.csv", tmp_path / "predicted.csv"
    olid_hf("predict", "--model", run, "--input", posts, "--output", predicted)
    systems = ["--model", run, "--predictions", predicted]
    olid_hf("evaluate", *systems, "--data", posts, "--subtask", head, "--output", tmp_path)
    scores = [
        system["per_label"]["weather"]["roc_auc"] if head == "about" else system["macro_f1"]
        for system in read_json(tmp_path / "evaluation.json")["systems"]
    ]
    assert scores[0] == pytest.approx(scores[1], abs=1e-3)
    assert scores[0] > 0.9
    assert (tmp_path / "precision-recall.png").exists()


@pytest.fixture
def corpora(monkeypatch):
    """Two corpora that share texts, one of which a third keeps for reporting."""
    rows = [
        {
            "text": f"{row['text']} {row['id']}",
            "subtask_a": "NOT" if row["label"] == "NOT" else "OFF",
        }
        for row in toy_rows(200)
    ]
    loud = [row | {"text": row["text"].upper()} for row in rows[100:]]
    source = dict.fromkeys(("title", "credit", "terms", "repository", "commit"), "x")
    toy = Entry(
        "toy",
        **source,
        splits={"train": {}},
        reader="toy",
        labels=("NOT", "OFF"),
        language="xx",
    )
    monkeypatch.setitem(CORPORA, "toy", toy)
    for name, own in {"toy": rows, "loud": loud, "kept": rows[:10]}.items():
        monkeypatch.setattr(readers, name, own.copy, raising=False)
    monkeypatch.setitem(CORPORA, "loud", replace(toy, name="loud", reader="loud"))
    kept = replace(toy, name="kept", splits={"test": {}}, reader="kept", report_only=True)
    monkeypatch.setitem(CORPORA, "kept", kept)
    return rows[10:] + loud


def test_corpora_are_pooled_by_name_and_evaluated_on_the_same_tenth(corpora, encoder, tmp_path):
    options = ["--encoder", encoder, "--fits", 1, "--epochs", 1, "--output", tmp_path]
    olid_hf("train", "bert", "--corpus", "toy", "--corpus", "loud", *options)
    record = read_json(tmp_path / "record-a.json")
    assert [corpus["name"] for corpus in record["corpora"]] == ["toy", "loud"]
    assert record["data"]["rows"] == len(corpora)
    assert "- xx only." in (tmp_path / "README.md").read_text()
    assert record["cv"]["rows"] == sum(pooled_fold(row["text"], 0) == 0 for row in corpora)
    evaluate = ["evaluate", "--model", tmp_path, "--corpus", "loud"]
    assert "was trained on" not in olid_hf(*evaluate)
    assert "was trained on" in olid_hf(*evaluate, "--split", "train")


def test_a_report_only_corpus_is_refused(tmp_path):
    with pytest.raises(OlidError, match="surge is kept for reporting"):
        olid_hf("train", "bert", "--corpus", "surge", "--output", tmp_path / "run")
    assert not (tmp_path / "run").exists()
