"""The recipe `multilingual`, from its text handling to the service."""

import httpx
import numpy as np
import pytest
import torch
from serving import served
from tiny import tiny_model
from toy_corpus import olid_hf

from olid_hf import Classifier, Policy
from olid_hf.heads import known_heads
from olid_hf.saving import read_json
from olid_hf.server.app import create_app
from olid_hf.training.built_in.normalizer import multilingual_normalizer
from olid_hf.training.encoders import only_seen_rows
from olid_hf.training.examples import undersample

LANGUAGES = ("ar", "da", "el", "en", "tr")


@pytest.fixture(scope="module")
def run(olid_dir, corpora_dir, encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("multilingual") / "run"
    options = ["--encoder", encoder, "--quick", "--fits", 1, "--output", folder]
    olid_hf("train", "multilingual", *options)
    olid_hf("export", folder)
    return folder


@pytest.mark.parametrize(
    "text",
    ["İstanbul'da ılık ISI için", "Ά ϊ ΐ όμορφος ΣΟΦΌΣ", "أَهلاً إلى آخِر", "Blåbærgrød på Ærø"],
)
def test_no_letter_changes(text):
    assert multilingual_normalizer().normalize_str(text) == text


def test_markup_and_placeholders_go():
    text = "@USER <b>iyi</b> &amp; #güzel_gün<LF>URL"
    assert multilingual_normalizer().normalize_str(text) == "iyi & güzel gün"


def test_only_the_rows_in_use_are_trained_and_they_go_back_into_the_table():
    model = tiny_model("student")
    before = model.embeddings.weight.detach().clone()
    with only_seen_rows(model, [{"input_ids": [5, 3]}], pad_id=0):
        rows = model.get_input_embeddings()
        assert torch.equal(rows(torch.tensor([5, 0, 3])), before[[5, 0, 3]])
        rows.weight.data += 1
    before[[0, 3, 5]] += 1
    assert torch.equal(model.embeddings.weight, before)


def test_undersampling_keeps_every_rare_post():
    rare = [{"text": f"rude {number}", "subtask_a": "OFF"} for number in range(3)]
    common = [{"text": f"calm {number}", "subtask_a": "NOT"} for number in range(60)]
    kept = undersample(common + rare, known_heads(["a"]), seed=0)
    assert (len(kept), kept[-3:]) == (9, rare)


def test_each_language_is_scored_by_itself(run):
    test = read_json(run / "record-a.json")["test"]
    assert tuple(test["by_language"]) == LANGUAGES
    parts = [scores["confusion"] for scores in test["by_language"].values()]
    assert np.sum(parts, axis=0).tolist() == test["confusion"]
    card = (run / "README.md").read_text("utf-8")
    assert "Arabic, Danish, English, Greek and Turkish only." in card


def test_a_policy_does_not_turn_its_languages_away(run):
    classifier = Classifier(run, Policy(review_other_languages=True))
    assert classifier.languages == LANGUAGES
    assert classifier.predict("Bugün hava çok güzel")[0].action == "allow"


@pytest.mark.parametrize(("languages", "status"), [(["tr"], 200), ([], 200), (["fr"], 400)])
def test_the_service_takes_its_languages(run, languages, status):
    body = {"comment": {"text": "Bugün hava çok güzel"}, "requestedAttributes": {"TOXICITY": {}}}
    with served(create_app(Classifier(run), None)) as address:
        url = f"{address}/v1alpha1/comments:analyze"
        assert httpx.post(url, json=body | {"languages": languages}).status_code == status
