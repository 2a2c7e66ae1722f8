import pytest
from tiny import tiny_checkpoint
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers
from toy_corpus import toy_rows, write_rows
from transformers import pipeline

from olid_hf.corpora.folds import make_corpus
from olid_hf.files.labelled import read_labelled
from olid_hf.heads import known_heads
from olid_hf.inference.length_guard import add_length_guard, remove_length_guard
from olid_hf.training.initial_models import StockStart
from olid_hf.training.recipes import RECIPES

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
    start = StockStart(
        RECIPES["bert"], make_corpus("toy", rows, [], known_heads("a"), 0), str(encoder)
    )
    start.new_model(0, rows, None).save_pretrained(folder / "model")
    start.tokenizer.save_pretrained(folder / "model")
    return pipeline("text-classification", model=str(folder / "model"))


def test_a_stock_pipeline_answers_a_very_long_post_from_its_start(stock_pipeline):
    assert stock_pipeline("a ! " * 20_000) == stock_pipeline("a ! " * 200)


def test_a_post_that_spells_a_special_token_is_guarded_too(stock_pipeline):
    assert stock_pipeline(("a ! " * 200 + "<s>") * 20) == stock_pipeline("a ! " * 200)
