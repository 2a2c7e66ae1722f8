import json
import re
from pathlib import Path

import pytest

from olid_hf.evaluation.audit_sentences import audit_sentences
from olid_hf.generated.foreign_posts import foreign_rows
from olid_hf.generated.written_posts import written_rows
from olid_hf.heads import CATEGORIES, OFFENCES


@pytest.fixture(scope="module")
def rows():
    return written_rows(40_000, seed=0)


def plain(text):
    return re.sub("[.,!?]", "", text).lower()


def test_the_seed_decides_the_rows():
    assert written_rows(50, seed=0) == written_rows(50, seed=0) != written_rows(50, seed=1)


def test_every_sentence_is_finished(rows):
    assert [row["text"] for row in rows if re.search(r"[{}()|«»]|^\s*$", row["text"])] == []


def test_only_offensive_posts_have_spans_and_categories(rows):
    for row in rows:
        assert bool(row["spans"]) == (row["subtask_a"] == "OFF"), row["text"]
        offends = any(map(row["probabilities"].get, OFFENCES))
        assert row["subtask_a"] == "OFF" or not offends, row["text"]
    for category in CATEGORIES.labels:
        assert sum(row["probabilities"].get(category, 0) for row in rows) > 500


def test_held_out_patterns_give_other_sentences(rows):
    trained = {row["text"] for row in rows}
    held_out = written_rows(2000, seed=0, held_out=True)
    assert sum(row["text"] in trained for row in held_out) < 0.01 * len(held_out)


def test_nothing_that_measures_the_model_is_written_for_training(rows, cases_dir):
    measured = [one.text for split in ("report", "development") for one in audit_sentences(split)]
    for name in ("posts", "reported", "development", "unseen", "forum"):
        lines = Path(cases_dir, f"{name}.jsonl").read_text("utf-8").splitlines()
        measured += [case["text"] for case in map(json.loads, lines) if not case.get("trained_on")]
    both = set(map(plain, measured)) & {plain(row["text"]) for row in rows}
    assert not both, "add these to generated/kept_out.txt"


def test_foreign_posts_are_in_many_scripts_and_say_so():
    rows = foreign_rows(300, seed=0)
    assert all(row["probabilities"] == {"english": 0} for row in rows)
    for script in ("[а-я]", "[\u0600-\u06ff]", "[éñöç]"):
        assert any(re.search(script, row["text"]) for row in rows)
