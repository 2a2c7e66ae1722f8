import nltk
import pytest
from datasets import Dataset
from freeze import CHECKPOINTS
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import WORDS, tiny_checkpoint, tiny_tokenizer
from transformers import AutoTokenizer

from olid_hf import Preprocessor, preprocess
from olid_hf.data.catalogue import read_olid
from olid_hf.models import word_tokenizer
from olid_hf.models.word_tokenizer import OlidWordTokenizer

POSTS = [
    "You’re SO #VeryStupid!!",
    "Thanks @ann 😍🖕🏽 https://example.com",
    "I don't &amp; it's the 3rd idoit",
    "<pad> <unk> <user>",
    "a" * 10_000,
    " ",
    "",
]


@pytest.mark.filterwarnings("error:.*Pass the text")
@pytest.mark.parametrize(
    ("name", "style"),
    [("double-attention", "paper1"), ("cnn-bilstm", "paper2"), ("bilstm-pos", "paper2")],
)
def test_map_and_then_a_saved_tokenizer_give_the_inputs_that_the_text_does(name, style, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(tiny_checkpoint(name, tmp_path))
    mapped = Dataset.from_dict({"text": POSTS}).map(Preprocessor(style), batched=True)
    by_text = tokenizer(POSTS, padding=True)
    assert tokenizer(list(mapped["tokens"]), is_split_into_words=True, padding=True) == by_text
    assert tokenizer.convert_ids_to_tokens(by_text.input_ids[1][:3]) == ["thanks", "<user>", "😍"]


def test_a_long_post_gets_no_warning_of_errors_that_cannot_happen():
    tokenizer = OlidWordTokenizer(words=WORDS, model_max_length=4)
    assert len(tokenizer("you " * 9).input_ids) == 9
    assert not tokenizer.deprecation_warnings


@pytest.mark.parametrize("style", ["paper1", "paper2"])
@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(text=st.text() | st.text("aIdiot n'sre’#@&;1\u200d\ufe0f\u0301👩😍🏽🇳"))
def test_any_mapped_text_gives_the_same_ids(style, text):
    tokenizer = OlidWordTokenizer(words=WORDS, style=style)
    tokens = Preprocessor(style).tokenize(text)
    assert tokenizer(tokens, is_split_into_words=True).input_ids == tokenizer(text).input_ids


@pytest.mark.filterwarnings("error:.*Pass the text")
@pytest.mark.parametrize(
    ("name", "style"), [("double-attention", "paper1"), ("bilstm-pos", "paper2")]
)
def test_olids_mapped_tweets_give_the_same_inputs(name, style, olid_dir):
    texts = [row["text"] for row in read_olid("train")[:600]]
    tokens = Preprocessor(style)({"text": texts})["tokens"]
    words = sorted({token for post in tokens[:300] for token in post} - {"<unk>"})
    tags = tiny_tokenizer(name).pos_tags
    tokenizer = OlidWordTokenizer(words=["<pad>", "<unk>", *words], style=style, pos_tags=tags)
    assert tokenizer(tokens, is_split_into_words=True) == tokenizer(texts)


@pytest.mark.parametrize("style", ["paper2", "plain"])
def test_paper_1s_tokens_make_another_styles_tokenizer_ask_for_the_text(style):
    tokens = preprocess({"text": ["thanks", "@USER I don't!"]})["tokens"]
    with pytest.warns(UserWarning, match="Pass the text"):
        OlidWordTokenizer(words=WORDS, style=style)(tokens, is_split_into_words=True)


@pytest.mark.parametrize(
    ("style", "typo", "repaired"),
    [("paper1", "stupidpart", ["stupid", "part"]), ("paper2", "stuqid", ["stupid"])],
)
def test_a_real_word_is_never_repaired_and_a_typo_is(style, typo, repaired):
    near = ["walker", "spank", "tossed", "part", "cock", "in", "cel", "stupid"]
    tokenizer = OlidWordTokenizer(words=["<pad>", "<unk>", *near], style=style)
    assert tokenizer.tokenize("wanker skank tosser prat cuck incel") == ["<unk>"] * 6
    assert tokenizer.tokenize(typo) == repaired


def test_an_older_checkpoint_goes_on_repairing_by_its_table(tmp_path):
    AutoTokenizer.from_pretrained(CHECKPOINTS / "double-attention").save_pretrained(tmp_path)
    assert AutoTokenizer.from_pretrained(tmp_path).tokenize("idiom") == ["idiot"]
    assert tiny_tokenizer("double-attention").tokenize("idiom") == ["<unk>"]


@pytest.mark.parametrize("text", ["you idiot", ["you", "the day"]])
def test_offsets_are_refused_and_not_ignored(text):
    with pytest.raises(NotImplementedError, match="no offsets"):
        tiny_tokenizer("double-attention")(text, return_offsets_mapping=True)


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
    word_tokenizer._tagger.cache_clear()
    with pytest.raises(
        FileNotFoundError, match=r"python -m nltk\.downloader averaged_perceptron_tagger_eng"
    ):
        word_tokenizer.tag_ids(["hello"], ["NN"])


def test_given_words_that_are_not_tokens_are_read_as_text():
    tokenizer = tiny_tokenizer("double-attention")
    ids = tokenizer(["<user>", "n't", "Idiot!", "<unk>"], is_split_into_words=True).input_ids
    assert tokenizer.convert_ids_to_tokens(ids) == ["<user>", "n't", "idiot", "!", "<unk>"]
    assert tokenizer.pad_token_id not in tokenizer(["<pad>"], is_split_into_words=True).input_ids


def test_a_word_that_the_vocabulary_lacks_is_still_tagged():
    tokenizer = tiny_tokenizer("bilstm-pos")
    encoded = tokenizer("it moved Quickly")
    assert encoded.input_ids[-1] == tokenizer.unk_token_id
    assert tokenizer.pos_tags[encoded.token_type_ids[-1] - 1] == "RB"


def test_older_checkpoints_keep_their_way_of_tagging(tmp_path):
    def tag_of_the_name(tokenizer):
        tokenizer.save_pretrained(tmp_path)
        tokenizer = OlidWordTokenizer.from_pretrained(tmp_path)
        tags = tokenizer("this is Margaret", return_tensors="np").token_type_ids
        return tokenizer.pos_tags[tags[0, -1] - 1]

    new = tiny_tokenizer("bilstm-pos")
    as_written = OlidWordTokenizer(None, WORDS, "paper2", new.pos_tags, tag_as_written=True)
    assert tag_of_the_name(as_written) == "NNP"
    assert tag_of_the_name(new) != "NNP"
    assert tag_of_the_name(AutoTokenizer.from_pretrained(CHECKPOINTS / "bilstm-pos")) != "NNP"
    with pytest.warns(UserWarning, match="Pass the text"):
        as_written(["this", "is", "margaret"], is_split_into_words=True)
