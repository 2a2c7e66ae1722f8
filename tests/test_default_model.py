"""What the shipped model must get right. The sentences here are model-written."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from transformers import pipeline

from olid_hf import DEFAULT_MODEL, Classifier
from olid_hf.corpora.olid import read_split
from olid_hf.evaluation.audit import audit_model, model_sha256
from olid_hf.heads import LABELS
from olid_hf.saving import read_json

RECORDS = Path(__file__).parents[1] / "model_cards" / "default"
POSTS = ["@USER you are a stupid idiot", "What a lovely day 😍", "shit, I missed the bus", "ok"]


@pytest.fixture(scope="module")
def classifier():
    return Classifier()


def read_cases(folder, name):
    return [json.loads(line) for line in Path(folder, name).read_text("utf-8").splitlines()]


def test_it_answers_all_three_levels(classifier):
    paths = [(p.subtask_a, p.subtask_b, p.subtask_c) for p in classifier.predict(POSTS[:3])]
    assert paths == [("OFF", "TIN", "IND"), ("NOT", None, None), ("OFF", "UNT", None)]


def test_it_goes_by_the_name_default(classifier):
    assert Classifier("default").predict(POSTS) == classifier.predict(POSTS)


def test_no_file_is_over_five_megabytes():
    assert max(file.stat().st_size for file in Path(DEFAULT_MODEL).iterdir()) <= 5_000_000


def test_it_predicts_without_torch():
    code = (
        "import sys, olid_hf; olid_hf.Classifier().predict('a post');"
        "assert not {'torch', 'transformers'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("level", LABELS)
def test_a_pipeline_gives_the_same_scores(classifier, level):
    classify = pipeline("text-classification", DEFAULT_MODEL, model_kwargs={"subtask": level})
    for answer, prediction in zip(classify(POSTS), classifier.predict(POSTS, level), strict=True):
        assert answer["label"] == getattr(prediction, f"subtask_{level}")
        assert answer["score"] == pytest.approx(prediction.scores[answer["label"]], abs=1e-4)


def test_posts_that_trip_similar_tools(classifier, cases_dir):
    expected = {case["text"]: case["subtask_a"] for case in read_cases(cases_dir, "posts.jsonl")}
    labels = [prediction.subtask_a for prediction in classifier.predict(list(expected))]
    assert dict(zip(expected, labels, strict=True)) == expected


def test_the_way_a_post_is_typed_does_not_change_its_label(classifier, cases_dir):
    for case in read_cases(cases_dir, "same-result.jsonl"):
        plain, typed = classifier.predict([case["plain"], case["typed"]])
        assert typed.subtask_a == plain.subtask_a, case["kind"]


@pytest.mark.parametrize("level", LABELS)
def test_the_record_is_of_these_weights(classifier, olid_dir, level):
    field = f"subtask_{level}"
    posts = [row["text"] for row in read_split("test") if row[field]]
    labels = [getattr(prediction, field) for prediction in classifier.predict(posts, level)]
    recorded = read_json(RECORDS / f"{level}.json")["test"]["predictions"]
    assert labels == [LABELS[level][int(index)] for index in recorded]


def test_the_audit_is_of_these_weights(olid_dir):
    recorded = read_json(RECORDS / "audit.json")
    assert recorded["sha256"] == model_sha256(Path(DEFAULT_MODEL))
    fresh = audit_model(DEFAULT_MODEL, "report")
    for matter in ("false_alarms", "hate_recall"):
        assert fresh[matter]["share"] == pytest.approx(recorded[matter]["share"], abs=0.002)
