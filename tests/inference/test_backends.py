import json
import os
import shutil
import subprocess
import sys
from contextvars import copy_context
from dataclasses import replace
from itertools import compress
from random import Random

import pytest
from tiny import ARCHITECTURES, TEXTS, WORDS, tiny_checkpoint, tiny_model, tiny_tokenizer
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers
from toy_corpus import toy_rows, write_rows
from transformers import AutoModelForSequenceClassification, pipeline

from olid_hf import Classifier, OlidError
from olid_hf.data.folds import make_corpus
from olid_hf.heads import LEVELS, known_heads
from olid_hf.inference.backend import add_length_guard, remove_length_guard
from olid_hf.inference.onnx_backend import CancellationToken
from olid_hf.inference.spans import token_threshold
from olid_hf.publishing.onnx import export_onnx
from olid_hf.tables.labels import read_labelled
from olid_hf.training.encoders import StockFactory
from olid_hf.training.recipes import RECIPES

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
        offending = scores >= token_threshold(scores.max().item(), floor=0.5)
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


POSITIONS = 64


@pytest.fixture
def bytewise():
    """The worst case for an encoder: a token for every byte."""
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    tokenizer = Tokenizer(models.BPE({byte: index for index, byte in enumerate(alphabet)}, []))
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFKC(), normalizers.Lowercase()])
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    add_length_guard(tokenizer, POSITIONS)
    return Tokenizer.from_str(tokenizer.to_str())


# "ﷺ" is one character, which the encoder's own normaliser spells out as eighteen.
@pytest.mark.parametrize("unit", ["a", "! ", "\n", "é", "字", "😍", "a😍", "ﷺ"])
def test_any_long_text_leaves_room_for_the_special_tokens(bytewise, unit):
    assert 0 < len(bytewise.encode(unit * 1000)) <= POSITIONS - 2


def test_the_start_is_kept_and_a_short_post_is_whole(bytewise):
    text = "0123456789" * 6
    assert bytewise.normalizer.normalize_str(text) == text
    assert bytewise.normalizer.normalize_str(text + " and more") == text


def test_removing_the_guard_keeps_the_encoders_own_steps(bytewise):
    remove_length_guard(bytewise)
    assert bytewise.normalizer.normalize_str("Ａ" * 1000) == "a" * 1000


@pytest.fixture(scope="module")
def stock_pipeline(tmp_path_factory):
    """A checkpoint as the `bert` recipe makes it, from an encoder that has no guard."""
    folder = tmp_path_factory.mktemp("stock")
    encoder = tiny_checkpoint("bert", folder / "encoder")
    tokenizer = Tokenizer.from_file(str(encoder / "tokenizer.json"))
    remove_length_guard(tokenizer)
    tokenizer.save(str(encoder / "tokenizer.json"))
    with pytest.raises(RuntimeError, match="512"):
        pipeline("text-classification", model=str(encoder))("a ! " * 600)

    rows = read_labelled(write_rows(folder / "labels.csv", toy_rows()), None, None, "utf-8", "a")
    start = StockFactory(
        replace(RECIPES["bert"], encoder=str(encoder)),
        make_corpus("toy", rows, [], known_heads("a"), 0),
    )
    start.new_model(0, rows).save_pretrained(folder / "model")
    start.tokenizer.save_pretrained(folder / "model")
    return pipeline("text-classification", model=str(folder / "model"))


def test_a_stock_pipeline_answers_a_very_long_post_from_its_start(stock_pipeline):
    assert stock_pipeline("a ! " * 20_000) == stock_pipeline("a ! " * 200)


def test_a_post_that_spells_a_special_token_is_guarded_too(stock_pipeline):
    assert stock_pipeline(("a ! " * 200 + "<s>") * 20) == stock_pipeline("a ! " * 200)


# It stops short of loading ONNX Runtime, so that a failing test sends nothing either.
SETTING_AT_IMPORT = """
import os, sys

def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
        os._exit(0)

sys.addaudithook(watch)
__import__(sys.argv[1])
"""


@pytest.mark.parametrize("module", ["olid_hf.inference.onnx_backend", "olid_hf.publishing.onnx"])
def test_telemetry_is_off_before_onnx_runtime_loads(module):
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    command = [sys.executable, "-c", SETTING_AT_IMPORT, module]
    assert subprocess.check_output(command, env=environment, text=True) == "1\n"


def test_cancelling_stops_every_thread_of_a_run(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    classifier, token = Classifier("fast"), CancellationToken()
    token.cancel()
    posts = [f"post number {number} of many" for number in range(5000)]

    def predict():
        token.attach_to_thread()
        return classifier.logits(posts)

    with pytest.raises(Exception, match="terminate"):
        copy_context().run(predict)
