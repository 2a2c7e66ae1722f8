import nltk
import pytest
from datasets import Dataset
from freeze import CHECKPOINTS
from tiny import WORDS, tiny_checkpoint, tiny_tokenizer
from transformers import AutoTokenizer

from olid_hf import Preprocessor
from olid_hf.models import tagging

POSTS = [
    "You’re SO #VeryStupid!!",
    "Thanks @ann 😍🖕🏽 https://example.com",
    "I don't &amp; it's the 3rd idoit",
    "<pad> <unk> <user>",
    "a" * 10_000,
    " ",
    "",
]


@pytest.mark.parametrize(
    ("name", "style"), [("double-attention", "paper1"), ("cnn-bilstm", "paper2")]
)
def test_a_saved_tokenizer_and_map_give_the_same_tokens(name, style, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(tiny_checkpoint(name, tmp_path))
    mapped = Dataset.from_dict({"text": POSTS}).map(Preprocessor(style, WORDS), batched=True)
    by_tokenizer = [tokenizer.convert_ids_to_tokens(ids) for ids in tokenizer(POSTS).input_ids]
    assert by_tokenizer == list(mapped["tokens"])
    assert by_tokenizer[1][:3] == ["thanks", "<user>", "😍"]


def test_a_post_cannot_spell_padding():
    tokenizer = tiny_tokenizer("double-attention")
    assert tokenizer.pad_token_id not in tokenizer("you <pad> are").input_ids


def test_only_the_tagging_model_gets_tags():
    assert list(tiny_tokenizer("double-attention")("you")) == ["input_ids", "attention_mask"]


def test_tags_are_nltks_and_follow_padding_and_truncation(tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(tiny_checkpoint("bilstm-pos", tmp_path))
    names = ["padding", *tokenizer.pos_tags]
    posts = ["You're a stupid idiot and I do", "the day"]
    batch = tokenizer(posts, padding=True, truncation=True, max_length=5)
    assert [[names[tag] for tag in row] for row in batch.token_type_ids] == [
        ["PRP", "VBP", "DT", "JJ", "NN"],
        ["DT", "NN", "padding", "padding", "padding"],
    ]


def test_missing_tagger_data_names_the_command(tmp_path, monkeypatch):
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    tagging._tagger.cache_clear()
    with pytest.raises(
        FileNotFoundError, match=r"python -m nltk\.downloader averaged_perceptron_tagger_eng"
    ):
        tagging.tag_ids(["hello"], ["NN"])


@pytest.mark.parametrize(
    ("name", "style"), [("double-attention", "paper1"), ("cnn-bilstm", "paper2")]
)
def test_mapped_tokens_give_the_ids_that_the_text_does(name, style):
    tokenizer = tiny_tokenizer(name)
    tokens = Preprocessor(style, WORDS)({"text": POSTS})["tokens"]
    assert tokenizer(tokens, is_split_into_words=True, padding=True) == tokenizer(
        POSTS, padding=True
    )


def test_given_words_that_are_not_tokens_are_read_as_text():
    tokenizer = tiny_tokenizer("double-attention")
    ids = tokenizer(["<user>", "n't", "Idiot!", "<unk>"], is_split_into_words=True).input_ids
    assert tokenizer.convert_ids_to_tokens(ids) == ["<user>", "n't", "idiot", "!", "<unk>"]
    assert tokenizer.pad_token_id not in tokenizer(["<pad>"], is_split_into_words=True).input_ids


def test_words_are_tagged_as_written_and_older_checkpoints_keep_their_way(tmp_path):
    def tag_of_the_name(folder):
        tokenizer = AutoTokenizer.from_pretrained(folder)
        tokenizer.save_pretrained(tmp_path / "again")
        tokenizer = AutoTokenizer.from_pretrained(tmp_path / "again")
        tags = tokenizer("this is Margaret", return_tensors="np").token_type_ids
        return tokenizer.pos_tags[tags[0, -1] - 1]

    assert tag_of_the_name(tiny_checkpoint("bilstm-pos", tmp_path / "new")) == "NNP"
    assert tag_of_the_name(CHECKPOINTS / "bilstm-pos") != "NNP"
