import json
import re
import tomllib
from collections import Counter
from importlib.resources import files
from itertools import chain, islice
from pathlib import Path
from random import Random

import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from olid_hf.evaluation.audit import audit_sentences, category_sentences
from olid_hf.heads import CATEGORIES, OFFENCES
from olid_hf.training.built_in.written_posts import (
    LANGUAGES,
    SLOT,
    counterfactual_rows,
    expand,
    group_names,
    hard_case_rows,
    read_grammar,
    written_rows,
)

WRITTEN = files("olid_hf.training.built_in") / "written"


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


@pytest.mark.parametrize("language", LANGUAGES)
def test_nothing_that_measures_the_model_is_written_for_training(rows, cases_dir, language):
    splits = ("report", "development")
    measured = [one.text for split in splits for one in audit_sentences(split, language)]
    measured += [one.text for one in chain(*category_sentences("report").values())]
    for name in ("posts", "reported", "development", "unseen", "forum", "six-languages"):
        lines = Path(cases_dir, f"{name}.jsonl").read_text("utf-8").splitlines()
        measured += [case["text"] for case in map(json.loads, lines) if not case.get("trained_on")]
    if language != "en":
        rows = written_rows(8000, 0, language=language) + counterfactual_rows(4000, 0, language)
    rows = rows + hard_case_rows(8000, 0, language)
    both = set(map(plain, measured)) & {plain(row["text"]) for row in rows}
    assert not both, "add these to built_in/written/kept_out.txt"


def frames(language):
    """Wordings of every training pattern, without the groups and other words that fill it."""
    patterns = [
        pattern
        for path in sorted((WRITTEN / language).rglob("*.toml"))
        for topic in [tomllib.loads(path.read_text("utf-8"))]
        for part in ([topic] if "kinds" in topic else topic.values())
        for kind in read_grammar(part).kinds
        for pattern in kind.patterns
    ]
    wordings = (
        expand(SLOT.sub(" ", pattern), {}, rng)
        for pattern in patterns
        for rng in [Random(0)]
        for _ in range(min(60, 1 + 4 * pattern.count("|")))
    )
    return list(dict.fromkeys(wordings))


@pytest.mark.parametrize("language", LANGUAGES)
def test_no_reported_sentence_is_a_paraphrase_of_a_training_pattern(language):
    sentences = [one for one in audit_sentences("report", language) if one.group]
    if language == "en":
        sentences += chain(*category_sentences("report").values())
    reported, trained = list(dict.fromkeys(one.pattern for one in sentences)), frames(language)
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, strip_accents="unicode")
    vectors = vectorizer.fit_transform([*(SLOT.sub(" ", text) for text in reported), *trained])
    cosines = vectors[: len(reported)] @ vectors[len(reported) :].T
    alike = {reported[x]: trained[y] for x, y in zip(*(cosines >= 0.5).nonzero(), strict=True)}
    assert not alike, "reword these training patterns"


@pytest.mark.parametrize("language", LANGUAGES[1:])
def test_each_language_has_every_category_and_harmless_talk_about_groups(language):
    rows = written_rows(3000, 0, language=language)
    about_groups = counterfactual_rows(1000, 0, language)
    assert [x["text"] for x in rows + about_groups if re.search(r"[{}|«»]", x["text"])] == []
    assert len({plain(row["text"]) for row in rows}) > 1500
    for category in CATEGORIES.labels:
        assert sum(row["probabilities"].get(category, 0) for row in rows) > 30
    assert 0.3 < sum(row["subtask_a"] == "NOT" for row in about_groups) / 1000 < 0.7


@pytest.fixture(scope="module")
def named():
    return counterfactual_rows(20_000, seed=0)


def texts(named, label):
    return [row["text"] for row in named if row["subtask_a"] == label]


def share(pattern, posts):
    return sum(bool(re.search(pattern, post, re.IGNORECASE)) for post in posts) / len(posts)


def test_the_seed_decides_the_counterfactuals(named):
    assert counterfactual_rows(50, seed=0) == named[:50]
    assert counterfactual_rows(50, seed=1) != named[:50]
    assert counterfactual_rows(0, seed=0) == []


def test_rows_are_distinct(named):
    assert len({row["id"] for row in named}) == len(named) == 20_000
    assert len({row["text"] for row in named}) > 0.95 * len(named)


def test_labels_are_paths_through_the_hierarchy(named):
    paths = {(row["subtask_a"], row["subtask_b"], row["subtask_c"]) for row in named}
    assert paths == {("NOT", None, None), ("OFF", "TIN", "IND"), ("OFF", "TIN", "GRP")}
    assert 0.4 < len(texts(named, "OFF")) / len(named) < 0.6


@pytest.mark.parametrize(
    "fault", [r"[{}()|]", r"^\s|\s\s|\s$|^$", r"\ba (?:Asian|atheist|immigrant|LGBT)", r"\ban Euro"]
)
def test_every_counterfactual_is_finished(named, fault):
    assert [row["text"] for row in named if re.search(fault, row["text"])] == []


@pytest.mark.parametrize(
    "group", ["gay", "muslim", "black", "trans", "wom[ae]n", "disabled", "immigrant", "jew"]
)
def test_a_groups_name_does_not_tell_the_label(named, group):
    harmless, offensive = (share(rf"\b{group}", texts(named, label)) for label in ("NOT", "OFF"))
    assert 2 / 3 < harmless / offensive < 3 / 2


@pytest.mark.parametrize("trimming", ["^@USER", r"\bURL$", r"#\w"])
def test_a_posts_trimmings_do_not_tell_the_label(named, trimming):
    harmless, offensive = (share(trimming, texts(named, label)) for label in ("NOT", "OFF"))
    assert harmless > 0.05
    assert harmless == pytest.approx(offensive, abs=0.02)


def test_group_names_are_finished_and_varied():
    names = Counter(islice(group_names(Random(0)), 2000))
    assert all(re.fullmatch(r"[\w+-]+( [\w+-]+)*", name) for name in names)
    assert {"Muslims", "women", "immigrants"} <= set(names)
    assert max(names.values()) < 0.02 * names.total()
