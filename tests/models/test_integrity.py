"""A damaged checkpoint is an error by every route that runs our code."""

import json

import pytest
from safetensors.torch import load_file, save_file
from tiny import tiny_checkpoint, tiny_tokenizer
from transformers import AutoModel, AutoModelForSequenceClassification, pipeline

from olid_hf import Classifier, OlidError
from olid_hf.publishing.hub import push_checkpoint
from olid_hf.publishing.onnx import export_onnx

OUR_ROUTES = {
    "Classifier": lambda folder: Classifier(str(folder)),
    "export": lambda folder: export_onnx(folder, folder / "model.onnx"),
    "push": lambda folder: push_checkpoint(folder, "someone/model", dry_run=True),
}
STOCK_ROUTES = {
    "AutoModel": AutoModel.from_pretrained,
    "AutoModelForSequenceClassification": AutoModelForSequenceClassification.from_pretrained,
    "pipeline": lambda folder: pipeline("text-classification", str(folder)),
}


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def edit_weights(folder, edit):
    weights = load_file(folder / "model.safetensors")
    name = max(name for name in weights if name.endswith("weight"))
    edit(weights, name)
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})


def newer(folder):
    edit_config(folder, olid_format_version=99, member_config={"model_type": "olid-future"})


def cut(folder):
    path = folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-1])


def missing(folder):
    edit_weights(folder, dict.pop)


def left_over(folder):
    edit_weights(folder, lambda weights, name: weights.update(spare=weights[name].clone()))


def wrong_shape(folder):
    edit_weights(folder, lambda weights, name: weights.update({name: weights[name].repeat(2, 1)}))


DAMAGES = {
    newer: "format 99.*Upgrade",
    cut: "cut or damaged",
    missing: "1 missing",
    left_over: "1 left over, such as spare",
    wrong_shape: "1 of the wrong shape",
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", ["student", "ensemble", "hierarchical", "bert-ensemble"])
def test_our_classes_refuse_damage(tmp_path, name, damage):
    damage(tiny_checkpoint(name, tmp_path))
    for load in (STOCK_ROUTES | OUR_ROUTES).values():
        with pytest.raises((ValueError, OSError), match=DAMAGES[damage]):
            load(tmp_path)


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("route", OUR_ROUTES)
def test_our_commands_refuse_a_damaged_stock_model(tmp_path, route, damage):
    damage(tiny_checkpoint("bert", tmp_path))
    with pytest.raises(OlidError, match=r"Upgrade|copy it again"):
        OUR_ROUTES[route](tmp_path)


@pytest.mark.parametrize("route", OUR_ROUTES)
def test_a_tokenizer_that_is_missing_or_another_models_is_refused(tmp_path, route):
    tiny_checkpoint("bert", tmp_path)
    (tmp_path / "tokenizer.json").unlink()
    with pytest.raises(OlidError, match="missing"):
        OUR_ROUTES[route](tmp_path)

    tokenizer = tiny_tokenizer("bert")
    tokenizer.add_tokens(["another"])
    tokenizer.save_pretrained(tmp_path)
    with pytest.raises(OlidError, match="more tokens than its weights"):
        OUR_ROUTES[route](tmp_path)


def test_an_ensemble_cannot_gain_a_member_by_its_config(tmp_path):
    edit_config(tiny_checkpoint("ensemble", tmp_path), num_members=3)
    with pytest.raises(OSError, match=r"missing, such as members\.2\."):
        AutoModel.from_pretrained(tmp_path)


def test_a_new_head_can_still_be_asked_for(tmp_path):
    model, report = AutoModel.from_pretrained(
        tiny_checkpoint("double-attention", tmp_path),
        heads=[{"name": "tone", "labels": ["calm", "rude", "vile"]}],
        ignore_mismatched_sizes=True,
        output_loading_info=True,
    )
    assert model.head.out_features == 3
    assert {name for name, *_ in report["mismatched_keys"]} == {"head.weight", "head.bias"}
