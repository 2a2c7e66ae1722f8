"""What earlier releases saved still opens. If a test here fails, fix the code: see freeze.py."""

import shutil
from dataclasses import fields, replace

import numpy as np
import pytest
from freeze import CHECKPOINTS, LABELLED, RUN, outputs
from scipy.special import softmax
from tiny import ARCHITECTURES, tiny_tokenizer
from toy_corpus import olid_hf
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer
from transformers.utils import logging

from olid_hf import Classifier
from olid_hf.heads import Heads
from olid_hf.models.architectures import ARCHITECTURES as MODEL_CLASSES
from olid_hf.saving import read_json
from olid_hf.training.recipes import RECIPES, FineTuningRecipe

FOLDERS = [*sorted(CHECKPOINTS.iterdir()), RUN]


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name)
def folder(request):
    if request.param.name == "bilstm-pos":
        tiny_tokenizer("bilstm-pos")  # skips where the tagger's data is missing
    return request.param


def test_every_architecture_is_frozen():
    assert set(ARCHITECTURES) <= {folder.name for folder in FOLDERS}, "run tests/freeze.py"
    frozen_types = {AutoConfig.from_pretrained(folder).model_type for folder in FOLDERS}
    assert {*MODEL_CLASSES, "olid-ensemble"} <= frozen_types


def test_the_auto_classes_give_the_saved_outputs(folder):
    expected = read_json(folder / "expected.json")
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    found = outputs(model, AutoTokenizer.from_pretrained(folder), list(expected))
    np.testing.assert_allclose(found, list(expected.values()), atol=1e-4)


@pytest.mark.filterwarnings("error:.*olid-hf export")  # A sealed graph stays in use.
def test_the_classifier_gives_the_saved_scores(folder):
    expected = read_json(folder / "expected.json")
    del expected[""]  # a blank post gets no label
    labels = Heads.of(read_json(folder / "config.json"))[0].labels
    predictions = Classifier(folder).predict([*expected], any_language=True)
    found = [[prediction.scores[label] for label in labels] for prediction in predictions]
    logits = np.array(list(expected.values()))[:, : len(labels)]
    np.testing.assert_allclose(found, softmax(logits, -1), atol=1e-4)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """A copy of the run folder, with its recipe as it then was: defaults are free to change."""
    saved = read_json(RUN / "run.json")
    settings = {x.name: saved[x.name] for x in fields(FineTuningRecipe) if x.name in saved}
    monkeypatch.setitem(RECIPES, "fine-tune", replace(RECIPES["fine-tune"], **settings))
    yield shutil.copytree(RUN, tmp_path / "run")
    logging.set_verbosity_warning()


def repeat_command(run):
    paths = ["--start-from", CHECKPOINTS / "student", "--input", LABELLED, "--output", run]
    return olid_hf("train", "fine-tune", "--fits", 2, *paths)


def test_a_finished_run_is_reported_and_not_trained_again(run):
    (run / "README.md").unlink()
    assert repeat_command(run).count("already done") == 2
    for name in ("model.safetensors", "config.json", "record-a.json"):
        assert (run / name).read_bytes() == (RUN / name).read_bytes()
    score = read_json(RUN / "record-a.json")["cv"]["macro_f1"]
    assert f"{score:.3f}" in (run / "README.md").read_text("utf-8")


def test_a_run_that_stopped_after_its_folds_is_completed(run):
    for path in run.iterdir():
        if path.name not in ("run.json", "folds"):
            path.unlink()
    assert repeat_command(run).count("already done") == 2
    assert (run / "model.safetensors").read_bytes() == (RUN / "model.safetensors").read_bytes()
    assert read_json(run / "record-a.json")["data"] == read_json(RUN / "record-a.json")["data"]
