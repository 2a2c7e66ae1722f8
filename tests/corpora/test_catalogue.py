import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from olid_hf import OlidError
from olid_hf.corpora.catalogue import CORPORA, find_corpus
from olid_hf.corpora.folds import make_corpus
from olid_hf.corpora.labels import given_probabilities
from olid_hf.corpora.pooling import text_hash, training_rows
from olid_hf.evaluation.span_scores import marked_characters
from olid_hf.heads import KNOWN, known_heads

# As their authors or their mirrors' keepers published them.
ROWS = {
    "olid": 13_240,
    "toxic-spans": 14_095,
    "wikipedia": 20_000,
    "jigsaw": 12_180,
    "conda": 35_895,
    "convabuse": 2913,
    "dynahate": 62_000,
    "measuring-hate": 22_000,
    "hatexplain": 15_379,
    "hatemoji": 5912,
    "civil-comments": 4900,
    "civil-comments-random": 5000,
    "jigsaw-categories": 8000,
    "cad": 23_417,
    "edos": 20_000,
    "social-bias-frames": 8793,
    "toxichat": 4623,
    "github": 5969,
    "goemotions": 43_410,
    "toxic-spans-test": 2000,
    "surge": 1000,
    "ruddit": 4112,
    "gab": 5163,
}


@pytest.mark.parametrize("name", ROWS)
def test_a_corpus_has_its_rows_and_gives_only_the_labels_that_it_lists(name, olid_dir, corpora_dir):
    entry = CORPORA[name]
    rows = entry.rows(next(iter(entry.splits)))
    assert len(rows) == len({row["id"] for row in rows}) == ROWS[name]
    known = ~np.isnan(given_probabilities(rows, KNOWN))
    given = {label for label, column in zip(KNOWN.labels, known.T, strict=True) if column.any()}
    given |= {"spans"} if any("spans" in row for row in rows) else set()
    assert given == set(entry.labels)
    for row in rows:
        assert all(0 <= a < b <= len(row["text"]) for a, b, _ in row.get("spans", ()))


def test_not_hate_says_nothing_of_offence(corpora_dir):
    rows = CORPORA["hatemoji"].rows("train")
    not_hate = [row for row in rows if row["probabilities"]["identity_attack"] == 0]
    assert len(not_hate) == 2947
    assert np.isnan(given_probabilities(not_hate, known_heads("a"))).all()


def test_a_toxic_post_with_no_marked_span_is_still_offensive(corpora_dir):
    rows = CORPORA["toxic-spans"].rows("train")
    assert sum(not marked_characters(row["spans"]) for row in rows) > 1000
    assert {row["subtask_a"] for row in rows} == {"OFF"}


def test_a_majority_vote_on_hate_is_an_identity_attack(corpora_dir):
    rows = CORPORA["measuring-hate"].rows("train")
    labels = {(row.get("subtask_a"), row["probabilities"]["identity_attack"]) for row in rows}
    assert labels == {("OFF", 1), (None, 0)}


def test_no_corpus_speaks_of_self_harm_or_keeps_its_placeholders(olid_dir, corpora_dir):
    for row in training_rows(["cad", "edos", "jigsaw-categories"]):
        assert "self_harm" not in row.get("probabilities", {})
        assert not any(mark in row["text"] for mark in ("[linebreak]", "[USER]", "[URL]"))


def test_a_text_is_on_one_side_of_every_split(olid_dir, corpora_dir):
    rows = training_rows(["toxic-spans", "conda", "convabuse"])
    corpus = make_corpus("pooled", rows, [], known_heads("a"), seed=0)
    folds = defaultdict(set)
    for row, fold in zip(corpus.rows, corpus.folds, strict=True):
        folds[text_hash(row["text"])].add(fold)
    assert len(folds) < len(corpus.rows)
    assert {len(found) for found in folds.values()} == {1}
    assert folds.keys().isdisjoint(
        text_hash(r["text"]) for r in CORPORA["toxic-spans-test"].rows("test")
    )
    assert (corpus.folds == 0).mean() == pytest.approx(0.1, abs=0.01)


def test_texts_that_differ_only_in_typing_are_one():
    assert text_hash("@ann You CLOWN!! https://a.b") == text_hash("you clown URL")
    assert len({text_hash(text) for text in ("you clown", "you clown 🤡", ":)", ":(")}) == 4


@pytest.mark.parametrize("name", [name for name, entry in CORPORA.items() if entry.report_only])
def test_a_report_only_corpus_is_refused_for_training(name):
    with pytest.raises(OlidError, match="kept for reporting"):
        training_rows(["olid", name])


def test_an_unknown_name_gets_the_list():
    with pytest.raises(OlidError, match="Choose from: olid, toxic-spans"):
        find_corpus("reddit")


def test_an_altered_copy_is_refused(corpora_dir, tmp_path, monkeypatch):
    entry = CORPORA["surge"]
    shutil.copytree(entry.local_copy(), tmp_path / entry.repository, copy_function=shutil.copyfile)
    (tmp_path / entry.repository / "toxicity_en.csv").write_text("text,is_toxic\n")
    monkeypatch.setenv("OLID_CORPORA_DIR", str(tmp_path))
    with pytest.raises(OlidError, match=r"cut or altered.*unset OLID_CORPORA_DIR"):
        entry.rows("test")


def test_the_manual_gives_each_corpus_with_its_credit_and_terms():
    lines = (Path(__file__).parents[2] / "docs" / "corpora.md").read_text("utf-8").splitlines()
    for name, entry in CORPORA.items():
        (line,) = (line for line in lines if line.startswith(f"| `{name}` |"))
        assert entry.credit in line
        assert line.endswith(f"| {entry.terms} |")
