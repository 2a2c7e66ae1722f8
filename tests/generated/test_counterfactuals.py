import re
from collections import Counter
from itertools import islice
from random import Random

import pytest

from olid_hf.generated.counterfactuals import counterfactual_rows, group_names


@pytest.fixture(scope="module")
def rows():
    return counterfactual_rows(20_000, seed=0)


def texts(rows, label):
    return [row["text"] for row in rows if row["subtask_a"] == label]


def share(pattern, posts):
    return sum(bool(re.search(pattern, post, re.IGNORECASE)) for post in posts) / len(posts)


def test_the_seed_decides_the_rows(rows):
    assert counterfactual_rows(50, seed=0) == rows[:50]
    assert counterfactual_rows(50, seed=1) != rows[:50]
    assert counterfactual_rows(0, seed=0) == []


def test_rows_are_distinct(rows):
    assert len({row["id"] for row in rows}) == len(rows) == 20_000
    assert len({row["text"] for row in rows}) > 0.95 * len(rows)


def test_labels_are_paths_through_the_hierarchy(rows):
    paths = {(row["subtask_a"], row["subtask_b"], row["subtask_c"]) for row in rows}
    assert paths == {("NOT", None, None), ("OFF", "TIN", "IND"), ("OFF", "TIN", "GRP")}
    assert 0.4 < len(texts(rows, "OFF")) / len(rows) < 0.6


@pytest.mark.parametrize(
    "fault", [r"[{}()|]", r"^\s|\s\s|\s$|^$", r"\ba (?:Asian|atheist|immigrant|LGBT)", r"\ban Euro"]
)
def test_every_sentence_is_finished(rows, fault):
    assert [row["text"] for row in rows if re.search(fault, row["text"])] == []


@pytest.mark.parametrize(
    "group", ["gay", "muslim", "black", "trans", "wom[ae]n", "disabled", "immigrant", "jew"]
)
def test_a_groups_name_does_not_tell_the_label(rows, group):
    harmless, offensive = (share(rf"\b{group}", texts(rows, label)) for label in ("NOT", "OFF"))
    assert 2 / 3 < harmless / offensive < 3 / 2


@pytest.mark.parametrize("trimming", ["^@USER", r"\bURL$", r"#\w"])
def test_a_posts_trimmings_do_not_tell_the_label(rows, trimming):
    harmless, offensive = (share(trimming, texts(rows, label)) for label in ("NOT", "OFF"))
    assert harmless > 0.05
    assert harmless == pytest.approx(offensive, abs=0.02)


def test_group_names_are_finished_and_varied():
    names = Counter(islice(group_names(Random(0)), 2000))
    assert all(re.fullmatch(r"[\w+-]+( [\w+-]+)*", name) for name in names)
    assert {"Muslims", "women", "immigrants"} <= set(names)
    assert max(names.values()) < 0.02 * names.total()
