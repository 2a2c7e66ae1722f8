import numpy as np
import onnxruntime
import pytest
import torch
from tiny import ARCHITECTURES, TEXTS, tiny_checkpoint, tiny_model, tiny_tokenizer
from typer.testing import CliRunner

from olid_hf import Classifier, OlidError
from olid_hf.cli.app import app
from olid_hf.models.windowed import OlidStudentForSequenceClassification
from olid_hf.publishing.onnx import export_onnx

# A post of each length, as the convolutions and the pooling treat short and odd ones apart.
BATCHES = [TEXTS, *([" ".join(["stupid"] * length)] for length in (1, 2, 3, 4, 77))]


def assert_agrees(path, model, tokenizer, tolerance=1e-5):
    session = onnxruntime.InferenceSession(path)
    assert [port.name for port in session.get_inputs()] == tokenizer.model_input_names
    assert [port.name for port in session.get_outputs()] == ["level_logits"]
    for texts in BATCHES:
        inputs = tokenizer(texts, padding=True, return_tensors="pt")
        (exported,) = session.run(["level_logits"], {k: v.numpy() for k, v in inputs.items()})
        with torch.no_grad():
            output = model(**inputs)
        expected = output.get("level_logits", output.logits)
        np.testing.assert_allclose(exported, expected, atol=tolerance)


def save_wide_student(folder, halved):
    config = tiny_model("student").config
    config.vocab_size = 20_000
    model = OlidStudentForSequenceClassification(config).eval()
    if halved:
        model = model.half().float()
    model.save_pretrained(folder)
    tiny_tokenizer("student").save_pretrained(folder)
    return model


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_every_architecture_exports_with_any_batch_and_length(name, tmp_path):
    export_onnx(tiny_checkpoint(name, tmp_path), tmp_path / "model.onnx")
    assert_agrees(tmp_path / "model.onnx", tiny_model(name), tiny_tokenizer(name))
    assert b"site-packages" not in (tmp_path / "model.onnx").read_bytes()


@pytest.mark.parametrize(
    "name", ["peephole", "cnn-bilstm", "student", "ensemble", "bert", "reader"]
)
def test_int8_stays_close(name, tmp_path):
    export_onnx(tiny_checkpoint(name, tmp_path), tmp_path / "model.onnx", int8=True)
    assert_agrees(tmp_path / "model.onnx", tiny_model(name), tiny_tokenizer(name), tolerance=0.1)


@pytest.mark.parametrize(
    ("halved", "int8", "bytes_per_weight"), [(False, False, 4), (True, False, 2), (False, True, 1)]
)
def test_weights_take_no_more_room_than_they_need(tmp_path, halved, int8, bytes_per_weight):
    model = save_wide_student(tmp_path, halved)
    path = tmp_path / "model.onnx"
    export_onnx(tmp_path, path, int8)
    assert round(path.stat().st_size / model.num_parameters()) == bytes_per_weight
    assert_agrees(path, model, tiny_tokenizer("student"), tolerance=0.1 if int8 else 1e-5)


@pytest.mark.parametrize("int8", [False, True])
def test_weights_too_large_for_one_file_go_beside_it(tmp_path, monkeypatch, int8):
    monkeypatch.setattr("olid_hf.publishing.onnx.INLINE_BYTES", 100_000)
    model = save_wide_student(tmp_path / "run", halved=False)
    path = tmp_path / "out" / "big.onnx"
    export_onnx(tmp_path / "run", path, int8)
    assert sorted(file.name for file in path.parent.iterdir()) == ["big.onnx", "big.onnx.data"]
    assert_agrees(path, model, tiny_tokenizer("student"), tolerance=0.1 if int8 else 1e-5)


@pytest.mark.parametrize("halved", [False, True])
def test_a_readers_weights_are_stored_once_unless_its_graph_goes_elsewhere(tmp_path, halved):
    config = tiny_model("reader").config
    config.encoder_config.update({"vocab_size": 20_000, "intermediate_size": 8000})
    config.encoder_config.initializer_range = 0.02
    model, tokenizer = type(tiny_model("reader"))(config).eval(), tiny_tokenizer("reader")
    (model.half() if halved else model).save_pretrained(tmp_path / "run")
    tokenizer.save_pretrained(tmp_path / "run")
    weights = (tmp_path / "run" / "model.safetensors").stat().st_size
    for path, is_small in [(tmp_path / "run" / "model.onnx", True), (tmp_path / "a.onnx", False)]:
        export_onnx(tmp_path / "run", path)
        assert path.stat().st_size < weights / 4 if is_small else path.stat().st_size > weights
        assert_agrees(path, model.float(), tokenizer)


def test_shared_weights_load_through_links_as_the_hubs_cache_has_them(tmp_path):
    blobs, snapshot = tiny_checkpoint("reader", tmp_path / "blobs"), tmp_path / "snapshot"
    export_onnx(blobs, blobs / "model.onnx")
    expected = Classifier(blobs).logits(TEXTS)
    snapshot.mkdir()
    for path in list(blobs.iterdir()):
        (snapshot / path.name).symlink_to(path.rename(blobs / f"blob-{path.name}"))
    assert b"model.safetensors" in (snapshot / "model.onnx").read_bytes()
    np.testing.assert_array_equal(Classifier(snapshot).logits(TEXTS), expected)
    assert_agrees(snapshot / "model.onnx", tiny_model("reader"), tiny_tokenizer("reader"))


def test_a_graph_that_froze_its_length_is_refused(tmp_path, monkeypatch):
    classify = OlidStudentForSequenceClassification.classify

    def scale_by_length(self, input_ids, *rest):
        found = classify(self, input_ids, *rest)
        return type(found)(found[0] * int(input_ids.size(1)), found[1])

    monkeypatch.setattr(OlidStudentForSequenceClassification, "classify", scale_by_length)
    output = tmp_path / "out" / "model.onnx"
    with pytest.raises(OlidError, match="differ from torch's"):
        export_onnx(tiny_checkpoint("student", tmp_path), output)
    assert not list(output.parent.iterdir())


def test_the_weights_cannot_be_overwritten(tmp_path):
    with pytest.raises(OlidError, match=r"ends in \.onnx"):
        export_onnx(tiny_checkpoint("student", tmp_path), tmp_path / "model.safetensors")


def test_a_folder_that_is_no_checkpoint_is_named(tmp_path):
    with pytest.raises(OlidError, match=r"nowhere has no config\.json"):
        export_onnx(tmp_path / "nowhere", tmp_path / "model.onnx")


def test_the_command_keeps_int8_from_becoming_the_checkpoints_own_graph(tmp_path):
    result = CliRunner().invoke(
        app, ["export", str(tiny_checkpoint("student", tmp_path)), "--int8"]
    )
    assert result.stdout.startswith(f"Wrote {tmp_path / 'model-int8.onnx'}.")
    assert [path.name for path in tmp_path.glob("*.onnx")] == ["model-int8.onnx"]
