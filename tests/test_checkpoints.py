"""The papers' trained ensembles are the runs that their records describe."""

from pathlib import Path

import pytest
from tiny import tags_or_skip
from transformers import AutoModel, AutoTokenizer, pipeline

from olid_hf import Classifier
from olid_hf.data.catalogue import read_olid
from olid_hf.data.rows import class_ids, labelled_on, texts_of
from olid_hf.evaluation.records import read_record
from olid_hf.evaluation.scores import macro_f1
from olid_hf.publishing.hub import push_checkpoint

ROOT = Path(__file__).parents[1]
PAPER_1 = ["double-attention", "double-attention-b", "double-attention-c"]
PAPER_2 = ["cnn-bilstm-attention", "bilstm-pos", "stacked-bilstm"]


@pytest.fixture(params=PAPER_1 + PAPER_2)
def folder(request):
    if request.param == "bilstm-pos":
        tags_or_skip()
    return ROOT / "checkpoints" / request.param


def test_it_gives_its_records_answers_on_the_test_set(folder, olid_dir):
    (record,) = map(read_record, folder.glob("record-*.json"))
    assert record == read_record(ROOT / "model_cards" / record.recipe / f"{record.subtask}.json")
    rows, labels = labelled_on(read_olid("test"), record.head), record.head.labels
    answers = pipeline("text-classification", str(folder))(texts_of(rows), batch_size=32)
    found = [labels.index(answer["label"]) for answer in answers]
    # Another processor may tip a post that lies on the line.
    assert sum(str(x) != y for x, y in zip(found, record.test.predictions, strict=True)) <= 1
    true = class_ids(rows, record.head)
    assert macro_f1(true, found, len(labels)) == pytest.approx(record.test.macro_f1, abs=0.002)


def test_it_is_five_fits_with_one_table(folder):
    members = AutoModel.from_pretrained(folder).members
    assert (len(members), len({x.embeddings.weight.data_ptr() for x in members})) == (5, 1)


@pytest.mark.parametrize("name", ["double-attention", "cnn-bilstm-attention"])
def test_the_classifier_runs_an_ensemble_for_level_a(name):
    answers = Classifier(ROOT / "checkpoints" / name).predict(["you stupid idiot", "a lovely day"])
    assert [answer.subtask_a for answer in answers] == ["OFF", "NOT"]


def test_the_classifier_gives_the_recorded_answers_where_a_network_reads_a_tweets_start(olid_dir):
    folder = ROOT / "checkpoints" / "stacked-bilstm"
    record = read_record(folder / "record-c.json")
    posts = texts_of(labelled_on(read_olid("test"), record.head))
    found = Classifier(folder).logits(posts).argmax(1)
    assert sum(str(x) != y for x, y in zip(found, record.test.predictions, strict=True)) <= 1


def test_a_push_has_its_code_its_card_and_its_16_bit_weights(folder):
    sizes, _ = push_checkpoint(folder, "you/paper", dry_run=True)
    assert {"README.md", "ensemble.py", "word_tokenizer.py", "vocab.json"} <= sizes.keys()
    assert sizes["model.safetensors"] == (folder / "model.safetensors").stat().st_size < 30e6


def test_the_manual_gives_the_share_of_test_tweets_with_an_unknown_word(olid_dir):
    tokenizer = AutoTokenizer.from_pretrained(ROOT / "checkpoints" / "double-attention")
    encoded = tokenizer(texts_of(read_olid("test"))).input_ids
    share = sum(tokenizer.unk_token_id in ids for ids in encoded) / len(encoded)
    assert f"{share:.0%} of the test tweets" in (ROOT / "docs" / "models.md").read_text("utf-8")
