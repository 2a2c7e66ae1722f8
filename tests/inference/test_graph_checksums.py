"""`Classifier` never answers from a graph that is stale or damaged."""

import shutil
import sys
from functools import partial

import numpy as np
import onnx
import pytest
from safetensors.numpy import load_file, save_file
from tiny import tiny_checkpoint, tiny_model

from olid_hf import Classifier, OlidError
from olid_hf.heads import Heads
from olid_hf.models.base import add_class_offsets
from olid_hf.publishing.hub import push_checkpoint
from olid_hf.publishing.onnx import export_onnx
from olid_hf.saving import read_json, write_json

FOLDERS = ["student", "student-format-1", "bert", "bert-format-1"]
pytestmark = pytest.mark.filterwarnings("error:.*olid-hf export")


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    root = tmp_path_factory.mktemp("exported")
    for name in ("student", "bert"):
        folder = tiny_checkpoint(name, root / name)
        model = tiny_model(name)
        add_class_offsets(model, {"OFF": 0.25})
        model.save_pretrained(folder)
        export_onnx(folder, folder / "model.onnx")

        old = shutil.copytree(folder, root / f"{name}-format-1")
        levels = {head.name: head.labels for head in Heads.of(model.config)}
        edit_config(old, olid_format_version=1, heads=None, level_labels=levels)
        graph = onnx.load(old / "model.onnx")
        del graph.metadata_props[:]
        onnx.save(graph, old / "model.onnx")
    return root


@pytest.fixture(params=FOLDERS)
def folder(exported, tmp_path, request):
    return shutil.copytree(exported / request.param, tmp_path / request.param)


def edit_config(folder, **changes):
    write_json(folder / "config.json", read_json(folder / "config.json") | changes)


def train(folder):
    weights = load_file(folder / "model.safetensors")
    moved = {name: values + np.float32(0.01) for name, values in weights.items()}
    save_file(moved, folder / "model.safetensors", metadata={"format": "pt"})


def move_offsets(folder):
    edit_config(folder, class_offsets={"OFF": 3.0})


def scores(folder):
    return Classifier(folder).predict("you idiot")[0].scores


def test_what_does_not_change_the_logits_leaves_the_graph_in_use(folder, monkeypatch):
    expected = scores(folder)
    edit_config(folder, auto_map=None, transformers_version="9", span_threshold=0.9)
    monkeypatch.setitem(sys.modules, "torch", None)
    assert scores(folder) == expected


@pytest.mark.parametrize(
    ("folder", "change"),
    [*((name, train) for name in FOLDERS[1::2]), *((name, move_offsets) for name in FOLDERS[:2])],
    indirect=["folder"],
)
def test_a_stale_graph_gives_way_to_torch_or_to_an_error(folder, change, monkeypatch):
    before = scores(folder)
    change(folder)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "torch", None)
        with pytest.raises(OlidError, match="Run `olid-hf export"):
            Classifier(folder)
    with pytest.warns(UserWarning, match="Run `olid-hf export"):
        found = scores(folder)
    (folder / "model.onnx").unlink()
    assert found == scores(folder) != before


@pytest.mark.parametrize("folder", ["student", "bert"], indirect=True)
def test_damaged_weights_are_never_run_exported_or_pushed(folder):
    weights = folder / "model.safetensors"
    size = weights.stat().st_size
    weights.write_bytes(weights.read_bytes()[: -size // 10].ljust(size, b"\0"))
    export = partial(export_onnx, output=folder / "model.onnx")
    for use in (Classifier, export, partial(push_checkpoint, repo_id="me/model", dry_run=True)):
        with pytest.raises(OlidError, match=r"The weights in .* are damaged"):
            use(folder)


@pytest.mark.parametrize("folder", ["student"], indirect=True)
def test_the_advice_on_changed_weights_and_on_a_damaged_graph_works(folder):
    before, graph = scores(folder), folder / "model.onnx"
    graph.write_bytes(b"\1" + graph.read_bytes()[1:])
    export_onnx(folder, graph)
    assert scores(folder) == before
    train(folder)
    with pytest.raises(OlidError, match=r"delete model\.onnx and run `olid-hf export"):
        scores(folder)
    graph.unlink()
    export_onnx(folder, graph)
    assert scores(folder) != before


def test_format_2_takes_no_graph_without_a_seal(exported, tmp_path):
    folder = shutil.copytree(exported / "student", tmp_path / "copy")
    shutil.copy(exported / "student-format-1" / "model.onnx", folder)
    with pytest.warns(UserWarning, match="Run `olid-hf export"):
        Classifier(folder)


def test_saving_deletes_the_graph_of_the_older_weights(exported, tmp_path):
    folder = shutil.copytree(exported / "student", tmp_path / "copy")
    tiny_model("student", seed=1).save_pretrained(folder)
    assert not (folder / "model.onnx").exists()


def overwrite(path, old, new):
    content = path.read_bytes()
    assert old in content
    path.write_bytes(content.replace(old, new))


def test_one_altered_weight_is_refused(folder):
    weights = load_file(folder / "model.safetensors")
    table = weights.get("embeddings.weight", weights.get("bert.embeddings.word_embeddings.weight"))
    # A format 1 graph has no checksum, and only damage that spoils the logits shows.
    new = (
        np.full_like(table, np.nan) if "format-1" in folder.name else table + (table == table.max())
    )
    overwrite(folder / "model.onnx", table.tobytes(), new.tobytes())
    with pytest.raises(OlidError, match="is damaged or altered"):
        scores(folder)


def test_weights_beside_a_large_graph_are_checked_too(tmp_path, monkeypatch):
    monkeypatch.setattr("olid_hf.publishing.onnx.INLINE_BYTES", 0)
    export_onnx(tiny_checkpoint("student", tmp_path), tmp_path / "model.onnx")
    assert scores(tmp_path)
    data = tmp_path / "model.onnx.data"
    data.write_bytes(bytes(data.stat().st_size))
    with pytest.raises(OlidError, match="is damaged or altered"):
        Classifier(tmp_path)
