import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from datasets import load_dataset

from olid_hf import OlidError
from olid_hf.data.catalogue import CORPORA, find_corpus
from olid_hf.data.folds import make_corpus, pooled_rows, text_hash
from olid_hf.data.rows import given_probabilities
from olid_hf.evaluation.scores import marked_characters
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
    "offendes": 30_416,
    "told-br": 21_000,
    "tupy": 10_000,
    "mlma": 4014,
    "ftr": 2856,
    "toxifrench": 1388,
    "germeval-2018": 8541,
    "gahd": 10_996,
    "jigsaw-it": 2500,
    "jigsaw-es": 2500,
    "offcombr": 1250,
    "hateday-fr": 1000,
    "germeval-2021": 4188,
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


@pytest.mark.parametrize("name", [name for name, entry in CORPORA.items() if entry.calm])
def test_calm_prose_is_unlabelled_documents_with_no_markup(name, corpora_dir):
    entry = CORPORA[name]
    rows = entry.rows(next(iter(entry.splits)))
    assert {key for row in rows for key in row} == {"id", "text"}
    assert sum(len(row["text"].split()) >= 200 for row in rows) > 30
    assert sum("</p>" in row["text"] or "<unk>" in row["text"] for row in rows) < len(rows) / 100
    assert len(rows) == 123 or not name.startswith("ntrex")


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
    for row in pooled_rows(["cad", "edos", "jigsaw-categories"]):
        assert "self_harm" not in row.get("probabilities", {})
        assert not any(mark in row["text"] for mark in ("[linebreak]", "[USER]", "[URL]"))


def test_a_text_is_on_one_side_of_every_split(olid_dir, corpora_dir):
    rows = pooled_rows(["toxic-spans", "conda", "convabuse"])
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
        pooled_rows(["olid", name])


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
    lines = (Path(__file__).parents[2] / "docs" / "data.md").read_text("utf-8").splitlines()
    for name, entry in CORPORA.items():
        (line,) = (line for line in lines if line.startswith(f"| `{name}` |"))
        assert entry.credit in line
        assert line.endswith(f"| {entry.terms} |")


# Each split's posts, and how many of them are OFF, as the task's organisers published them.
COUNTS = {
    "arabic": {"train": (7000, 1410), "validation": (1000, 179), "test": (2000, 402)},
    "danish": {"train": (2960, 384), "test": (329, 41)},
    "greek": {"train": (8743, 2486), "test": (1544, 242)},
    "turkish": {"train": (31_756, 6131), "test": (3528, 716)},
}


@pytest.mark.parametrize("language", COUNTS)
def test_a_language_has_the_published_counts_and_the_card_gives_them(
    language, corpora_dir, tmp_path
):
    splits = load_dataset("olid_hf", language, cache_dir=str(tmp_path))
    assert splits["train"].column_names == ["id", "text", "label"]
    assert splits["train"].features["label"].names == ["NOT", "OFF"]
    found = {name: (len(rows), sum(rows["label"][:])) for name, rows in splits.items()}
    assert found == COUNTS[language]
    card = (Path(__file__).parents[2] / "dataset_script" / "README.md").read_text("utf-8")
    (line,) = (line for line in card.splitlines() if line.startswith(f"| `{language}`"))
    assert all(f"{posts:,} ({offensive:,})" in line for posts, offensive in found.values())


def test_a_folder_of_olid_is_not_taken_for_another_language(tmp_path):
    with pytest.raises(OlidError, match="OLID_CORPORA_DIR"):
        load_dataset("olid_hf", "danish", data_dir=str(tmp_path), cache_dir=str(tmp_path))


def test_the_greek_files_alone_are_quoted(corpora_dir):
    texts = [row["text"] for split in ("train", "test") for row in CORPORA["greek"].rows(split)]
    assert sum(text.startswith('"') and '""' in text for text in texts) < 5
    assert any(row["text"].count('"') % 2 for row in CORPORA["danish"].rows("train"))
