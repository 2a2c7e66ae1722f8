import json
import shutil
from itertools import compress
from random import Random

import pytest
from tiny import ARCHITECTURES, TEXTS, WORDS, tiny_checkpoint, tiny_model, tiny_tokenizer
from transformers import AutoModelForSequenceClassification, pipeline

from olid_hf import Classifier, OlidError
from olid_hf.heads import LEVELS
from olid_hf.inference.spans import least_score
from olid_hf.publishing.onnx import export_onnx

POSTS = [text for text in TEXTS if text] + ["<pad> and <s> are text", "\u200b"]


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    """The same model for each back end."""
    root = tmp_path_factory.mktemp("checkpoints")
    tiny_checkpoint("student", root / "torch")
    shutil.copytree(root / "torch", root / "onnx")
    export_onnx(root / "onnx", root / "onnx" / "model.onnx")
    return root


def assert_equals_a_pipeline(classifier, folder):
    for level in classifier.levels:
        shown = {"subtask": level} if len(classifier.levels) > 1 else {}
        model = AutoModelForSequenceClassification.from_pretrained(folder, **shown)
        expected = pipeline("text-classification", model, tokenizer=str(folder), top_k=None)(POSTS)
        predictions = classifier.predict(POSTS, level, any_language=True)
        for prediction, ranked in zip(predictions, expected, strict=True):
            assert getattr(prediction, f"subtask_{level}") == ranked[0]["label"]
            for entry in ranked:
                assert prediction.scores[entry["label"]] == pytest.approx(entry["score"], abs=1e-5)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_every_architecture(name, tmp_path):
    classifier = Classifier(tiny_checkpoint(name, tmp_path))
    assert_equals_a_pipeline(classifier, tmp_path)

    long_post = "this is a lovely day " * 120
    (short,) = classifier.predict("thanks")
    assert all(getattr(short, f"subtask_{x}") is None for x in LEVELS if x not in classifier.levels)
    long, other_ending = classifier.logits([long_post, long_post + "idiot 🖕 " * 9])
    assert (long != other_ending).any()
    assert [word.text for word in classifier.explain("you idiot \ud83d")] == [
        "you",
        "idiot",
        "\ud83d",
    ]


def test_onnx_equals_a_pipeline(checkpoints):
    assert_equals_a_pipeline(Classifier(checkpoints / "onnx"), checkpoints / "onnx")


def test_berts_length_guard_hides_nothing(tmp_path):
    classifier = Classifier(tiny_checkpoint("bert", tmp_path))
    few_long_words = f"{'x' * 80} " * 10
    one, other = classifier.predict([few_long_words + "idiot", few_long_words + "thanks"])
    assert one.scores != other.scores


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def remove(path):
    path.unlink()


def edit(**changes):
    return lambda path: path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.filterwarnings("ignore:.*olid-hf export")
@pytest.mark.parametrize("backend", ["onnx", "torch"])
@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("config.json", remove, "has no config.json"),
        ("config.json", cut, "Cannot load .*config.json"),
        ("config.json", edit(olid_format_version=99), "format 99.*Upgrade"),
        ("config.json", edit(olid_format_version=None), "not an olid-hf checkpoint"),
        ("config.json", edit(heads=[{"name": "a", "labels": ["NOT", "OFF"]}]), "Cannot load"),
        ("config.json", edit(heads=[{"name": "a", "labels": ["OFF", "NOT"]}]), "not OLID's"),
        ("tokenizer.json", cut, "Cannot load"),
        ("tokenizer.json", remove, "Cannot load"),
        ("tokenizer_config.json", remove, "Cannot load"),
        ("weights", cut, "Cannot load"),
    ],
)
def test_a_damaged_checkpoint_is_refused(checkpoints, tmp_path, backend, file, damage, message):
    folder = shutil.copytree(checkpoints / backend, tmp_path / "copy")
    weights = "model.onnx" if backend == "onnx" else "model.safetensors"
    damage(folder / file.replace("weights", weights))
    with pytest.raises(OlidError, match=message):
        Classifier(folder)


def test_a_missing_folder(tmp_path):
    with pytest.raises(OlidError, match="There is no folder"):
        Classifier(tmp_path / "absent")


@pytest.mark.parametrize("name", ["windowed", "windowed-ensemble"])
def test_a_windowed_network_gives_one_answer_at_any_length_by_every_route(name, tmp_path):
    model, tokenizer = tiny_model(name), tiny_tokenizer(name)
    model.config.class_offsets = {"OFF": 9.0}  # so that every post has spans to find
    model.config.span_threshold = 0.5  # where an untrained head marks some words and not others
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    by_torch = Classifier(tmp_path)
    export_onnx(tmp_path, tmp_path / "model.onnx")
    (tmp_path / "model.safetensors").unlink()

    words = Random(0).choices([word for word in WORDS if word.isalpha()], k=1500)
    for length in [*range(1, 12), 127, 128, 1500]:
        post = " ".join(words[:length])
        tokens = tokenizer(post, return_tensors="pt")
        output, places = model(**tokens), tokens.encodings[0].offsets
        first, end = output.passage[0].tolist()
        scores = output.token_logits[0].sigmoid()
        offending = scores >= least_score(scores.max().item(), floor=0.5)
        marked = [post[slice(*at)] for at in compress(places, offending)]
        for classifier in (by_torch, Classifier(tmp_path)):
            [prediction] = classifier.predict(post)
            found = [prediction.scores["TIN"], prediction.categories["threat"]]
            logits = output.level_logits[0]
            expected = [logits[2:4].softmax(-1)[0].item(), logits[9].sigmoid().item()]
            assert found == pytest.approx(expected, abs=1e-5)
            passage = (places[first][0], places[end - 1][1])
            assert prediction.span == (passage if length >= 128 else None)
            spans = [post[start:stop] for start, stop in classifier.find_spans(post)]
            # A flagged post always has a span, however faint its words.
            assert spans
            assert not marked or " ".join(spans) == " ".join(marked).strip()
    assert 0 < len(marked) < 1500
