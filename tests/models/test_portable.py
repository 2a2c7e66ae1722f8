"""Every architecture is pushed once, and then loaded by four kinds of user."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from stand_in_hub import stand_in_hub
from tiny import ARCHITECTURES, TEXTS, tiny_checkpoint
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

import olid_hf
from olid_hf.publishing.hub import push_checkpoint

NAMES = [*ARCHITECTURES, "default"]
if not os.environ.get("NLTK_DATA"):
    NAMES.remove("bilstm-pos")
ENSEMBLES = [name for name in NAMES if name.endswith("ensemble")]
NEVER_PUSHED = ["windowed", "ensemble"]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("portable")


@pytest.fixture(scope="module")
def local(root):
    return {
        name: Path(olid_hf.DEFAULT_MODEL)
        if name == "default"
        else tiny_checkpoint(name, root / "runs" / name)
        for name in NAMES
    }


@pytest.fixture(scope="module")
def reports(root, local):
    def use(mode, names, save_folder="", **variables):
        script = Path(__file__).parents[1] / "hub_user.py"
        result = subprocess.run(
            [sys.executable, script, mode, json.dumps(TEXTS), save_folder, *names],
            cwd=root,
            env=hub.environment(root / mode) | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    repos = [f"someone/{name}" for name in NAMES]
    with stand_in_hub(root / "author") as hub:
        for repo, folder in zip(repos, local.values(), strict=True):
            push_checkpoint(folder, repo)
        online = {
            "with": use("with-package", repos, "saved_with"),
            "without": use("without-package", repos, "saved_without"),
        }
    saved = [f"{folder}/{name}" for folder in ("saved_with", "saved_without") for name in NAMES]
    folds = [
        f"{folder}/{name}-fold" for folder in ("saved_with", "saved_without") for name in ENSEMBLES
    ]
    never_pushed = [f"runs/{name}" for name in NEVER_PUSHED]
    folders = repos + saved + folds + never_pushed
    return online | {"offline": use("without-package", folders, HF_HUB_OFFLINE="1")}


def assert_same(found, model, tokenizer):
    expected = model(**tokenizer(TEXTS, padding=True, return_tensors="pt"))[0]
    np.testing.assert_allclose(found["output"], expected.detach(), atol=1e-5)


@pytest.mark.parametrize("name", NAMES)
def test_every_route_gives_the_local_outputs(local, reports, name):
    classify = pipeline("text-classification", str(local[name]), top_k=None)
    expected = [[pytest.approx(score, abs=1e-5) for score in post] for post in classify(TEXTS)]
    for user, place in [
        ("with", "someone"),
        ("without", "someone"),
        ("offline", "someone"),
        ("offline", "saved_with"),
        ("offline", "saved_without"),
    ]:
        found = reports[user]["found"][f"{place}/{name}"]
        assert_same(found, classify.model, classify.tokenizer)
        assert found["pipeline"] == expected


@pytest.mark.parametrize("name", NEVER_PUSHED)
def test_a_folder_that_was_only_saved_loads_without_the_package(reports, name):
    found = reports["offline"]["found"]
    assert found[f"runs/{name}"] == found[f"someone/{name}"]


def test_no_remote_code_runs_once_the_package_is_imported(reports):
    assert not reports["with"]["ran_remote_code"]
    assert reports["without"]["ran_remote_code"]


@pytest.mark.parametrize("place", ["saved_with", "saved_without"])
@pytest.mark.parametrize("name", ENSEMBLES)
def test_one_fold_of_a_pushed_ensemble_stands_alone(local, reports, name, place):
    assert_same(
        reports["offline"]["found"][f"{place}/{name}-fold"],
        AutoModelForSequenceClassification.from_pretrained(local[name]).member(1),
        AutoTokenizer.from_pretrained(local[name]),
    )


def test_the_default_model_is_stored_in_half_precision_and_runs_in_full():
    model = AutoModelForSequenceClassification.from_pretrained(olid_hf.DEFAULT_MODEL)
    assert model.dtype == torch.float32
    sizes, _ = push_checkpoint(Path(olid_hf.DEFAULT_MODEL), "someone/default", dry_run=True)
    assert round(sum(sizes.values()) / model.num_parameters()) == 2
    assert "model.onnx" in sizes
