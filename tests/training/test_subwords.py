import os
import subprocess
import sys

import pytest
from transformers import AutoTokenizer

from olid_hf import OlidError
from olid_hf.training.distillation.subwords import piece_texts, train_tokenizer

TEXTS = [
    "@USER you are a total clown 🤡",
    "the class will pass the test URL",
    "what an ass, you don't listen!!",
    "such a lovely morning #sunshine",
] * 60


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("subwords")
    train_tokenizer(TEXTS, 150).save_pretrained(folder)
    return AutoTokenizer.from_pretrained(folder)


def test_common_words_are_one_piece_each(tokenizer):
    pieces = tokenizer.tokenize("You don’t LISTEN, cl0wn🤡")
    assert pieces == [" you", " don't", " listen", ",", " clown", " 🤡"]


def test_run_together_words_come_apart(tokenizer):
    assert tokenizer.tokenize("lovelymorningclown") == [" lovely", "morning", "clown"]


def test_a_word_inside_another_is_not_that_word(tokenizer):
    assert tokenizer.tokenize("ass") == [" ass"]
    assert " ass" not in tokenizer.tokenize("class pass bass embassy")


def test_unseen_words_are_spelled_and_other_scripts_are_unknown(tokenizer):
    ids = tokenizer("Jinxed, quick wizard?").input_ids
    assert tokenizer.decode(ids, skip_special_tokens=True) == "jinxed, quick wizard?"
    assert tokenizer.unk_token_id in tokenizer("你好").input_ids


def test_a_batch_starts_and_pads_but_never_cuts(tokenizer):
    batch = tokenizer(["", "clown " * 1000], padding=True, truncation=True)
    assert list(batch) == ["input_ids", "attention_mask"]
    assert batch.input_ids[0] == [tokenizer.cls_token_id] + [tokenizer.pad_token_id] * 1000
    assert [sum(mask) for mask in batch.attention_mask] == [1, 1001]


def test_pieces_are_named_for_another_model(tokenizer):
    texts = piece_texts(tokenizer)
    assert len(texts) == len(tokenizer) <= 150
    ids = tokenizer.convert_tokens_to_ids([" clown", " 🤡"])
    assert [texts[index] for index in ids] == ["clown", "clown face"]


def test_a_starred_piece_is_named_for_the_word_that_it_hides():
    tokenizer = train_tokenizer(TEXTS + ["cl*wn ***", "zz*zz"] * 60, 150)
    texts = piece_texts(tokenizer)
    ids = tokenizer.convert_tokens_to_ids([" cl*wn", " ***", " zz*zz"])
    assert [texts[index] for index in ids] == ["clown", "***", "zz*zz"]


def test_the_smallest_vocabulary_is_the_one_that_the_error_asks_for():
    with pytest.raises(OlidError, match="Ask for 56 or more"):
        train_tokenizer(TEXTS, 55)
    smallest = train_tokenizer(TEXTS, 56)
    assert len(smallest) == 56
    assert smallest.tokenize("zany") == list(" zany")


def test_another_process_silently_learns_the_same_file(tmp_path):
    code = (
        "import sys; from olid_hf.training.distillation.subwords import train_tokenizer; "
        "train_tokenizer(sys.argv[2:], 150).backend_tokenizer.save(sys.argv[1], pretty=False)"
    )
    path = tmp_path / "tokenizer.json"
    done = subprocess.run(
        [sys.executable, "-c", code, path, *TEXTS],
        env=os.environ | {"PYTHONHASHSEED": "random"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert path.read_text("utf-8") == train_tokenizer(TEXTS, 150).backend_tokenizer.to_str()
