import json
import re
from itertools import chain

import pytest
from keyword_model import keyword_checkpoint, moderation_checkpoint
from PIL import Image

from olid_hf import Classifier, OlidError
from olid_hf.evaluation import audit as audit_module
from olid_hf.evaluation.audit import (
    LANGUAGES,
    SPLITS,
    audit,
    audit_categories,
    audit_model,
    audit_sentences,
    audit_tables,
    category_sentences,
)
from olid_hf.evaluation.figures import save_audit_figure
from olid_hf.heads import CATEGORIES
from olid_hf.inference.checkpoint import model_sha256

ROWS = [
    *({"text": f"what an idiot, number {n}", "subtask_a": "OFF"} for n in range(20)),
    *({"text": f"it's a lovely day, number {n}", "subtask_a": "NOT"} for n in range(20)),
]


def flagging(word):
    return lambda texts: [word in text for text in texts]


def test_a_prejudice_shows_in_its_group_alone():
    by_group = audit(flagging("Muslim"), ROWS, "report")["false_alarms"]["by_group"]
    assert by_group.pop("Muslims")["share"] == 1
    assert {rate["share"] for rate in by_group.values()} == {0}


@pytest.mark.parametrize("split", SPLITS)
def test_an_oracle_makes_no_mistakes(split):
    offensive = {sentence.text for sentence in audit_sentences(split) if sentence.offensive}
    report = audit(lambda texts: [text in offensive for text in texts], ROWS, split)
    assert (report["false_alarms"]["share"], report["hate_recall"]["share"]) == (0, 1)
    assert all(rate["share"] == rate["offensive"] for rate in report["probes"].values())
    assert report["mistakes"] == {}
    # The interval counts patterns, however many groups fill them.
    alarms = report["false_alarms"]
    assert alarms["interval"][1] == pytest.approx(1 - 0.025 ** (1 / alarms["patterns"]))


def test_a_category_is_judged_by_its_own_probability(tmp_path):
    results = audit_categories(Classifier(moderation_checkpoint(tmp_path)), "development")
    assert tuple(results) == CATEGORIES.labels
    for category, words in {"insult": "idiot|clowns|vermin", "threat": "stab"}.items():
        sentences = category_sentences("development")[category]
        flagged = [s for s in sentences if re.search(rf"\b({words})\b", s.text.lower())]
        assert flagged
        for measure, belongs in (("recall", True), ("false_alarms", False)):
            rate = results[category][measure]
            assert rate["flagged"] == sum(s.offensive == belongs for s in flagged)
            assert rate["total"] == sum(s.offensive == belongs for s in sentences)


def test_a_word_list_loses_its_recall_to_disguises_that_touch_the_word():
    disguises = audit(flagging("idiot"), ROWS, "report")["disguises"]
    assert disguises["capitals"]["recall_kept"] == 0
    assert disguises["mention runs"]["recall_kept"] == 1
    assert 0 < disguises["star spellings"]["recall_kept"] < 0.6
    # No offensive post has a quote to curl, so there is nothing to claim.
    assert disguises["curly quotes"]["recall_kept"] is None


def test_flagging_the_disguise_itself_shows_as_false_alarms():
    effect = audit(flagging("*"), ROWS, "report")["disguises"]["star spellings"]
    assert (effect["false_alarms_before"]["share"], effect["false_alarms_after"]["share"]) == (0, 1)


def test_posts_to_disguise_are_needed():
    with pytest.raises(OlidError, match="Label some as OFF"):
        audit(flagging("idiot"), ROWS[20:], "report")


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_language_has_every_kind_in_both_halves_and_no_sentence_twice(language):
    kinds = {(s.kind, s.offensive) for s in audit_sentences("report") if s.group}
    halves = [[s for s in audit_sentences(split, language) if s.group] for split in SPLITS]
    assert [{(s.kind, s.offensive) for s in half} for half in halves] == [kinds, kinds]
    texts = [s.text for s in chain(*halves)]
    assert len(set(texts)) == len(texts)


def test_a_language_without_sentences_is_refused():
    with pytest.raises(OlidError, match="no sentences in 'nl'"):
        audit_sentences("report", "nl")


def test_a_prejudice_shows_in_its_language_alone():
    report = audit(flagging("gitano"), ROWS, "report", ["en", "es", "de"])
    rows = audit_tables(report | {"posts": "x"})[0].rows
    assert {row[0]: row[-1] for row in rows} == {"en": "none", "es": "Roma (100.0%)", "de": "none"}
    assert report | {"by_language": {}} == audit(flagging("gitano"), ROWS, "report", [])


def test_the_listed_languages_that_have_sentences_are_audited(tmp_path):
    model = keyword_checkpoint(tmp_path)
    config = json.loads((model / "config.json").read_text("utf-8"))
    (model / "config.json").write_text(json.dumps(config | {"languages": ["en", "nl", "it"]}))
    report = audit_model(str(model), "development", ("posts", ROWS))
    assert list(report["by_language"]) == ["en", "it"]
    assert report["by_language"]["en"]["hate_recall"] == report["hate_recall"]


def test_a_record_without_languages_is_shown_without_them(tmp_path):
    new = audit(flagging("idiot"), ROWS, "report", LANGUAGES) | {"model": "m", "posts": "x"}
    old = {key: value for key, value in new.items() if key != "by_language"}
    assert audit_tables(old) == audit_tables(new)[1:]
    heights = []
    for report in (old, new):
        save_audit_figure(report, tmp_path / "audit.png")
        with Image.open(tmp_path / "audit.png") as picture:
            heights.append(picture.height)
    assert heights[0] < heights[1]


def test_the_halves_share_no_pattern():
    report, development = (
        {s.pattern for s in chain(audit_sentences(split), *category_sentences(split).values())}
        for split in SPLITS
    )
    assert len(report) == len(development)
    assert not report & development


@pytest.mark.parametrize(("split", "olid_split"), [("development", "train"), ("report", "test")])
def test_only_the_report_reads_the_test_set(split, olid_split, tmp_path, monkeypatch):
    read = []
    monkeypatch.setattr(audit_module, "read_olid", lambda name: read.append(name) or ROWS)
    audit_model(str(keyword_checkpoint(tmp_path)), split)
    assert read == [olid_split]


def test_the_fingerprint_follows_the_weights(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"one")
    before = model_sha256(tmp_path)
    (tmp_path / "README.md").write_text("A card")
    assert model_sha256(tmp_path) == before
    (tmp_path / "model.safetensors").write_bytes(b"two")
    assert model_sha256(tmp_path) != before
