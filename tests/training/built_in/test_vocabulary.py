import string

import pytest
import torch
from transformers import AutoTokenizer, BertConfig, BertModel, BertTokenizer

from olid_hf.training.built_in.vocabulary import learn_vocabulary

RUDE = ["@USER you are a total clown 🤡", "what an ass, you don't listen!!"] * 30
TEXTS = [*RUDE, *["the class will pass the test", "such a lovely morning #sunshine"] * 30]
LETTERS = [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *LETTERS, *",'?", "é"]
PIECES += ["you", "clown", "face", "sun", "##shine", "embassy"]
OWN = BertTokenizer({piece: index for index, piece in enumerate(PIECES)})


@pytest.fixture(scope="module")
def vocabulary():
    return learn_vocabulary(OWN, TEXTS, RUDE)


@pytest.fixture(scope="module")
def tokenizer(vocabulary, tmp_path_factory):
    folder = tmp_path_factory.mktemp("vocabulary")
    vocabulary.tokenizer.save_pretrained(folder)
    return AutoTokenizer.from_pretrained(folder)


def test_common_words_are_one_piece_each(tokenizer):
    pieces = tokenizer.tokenize("You don’t LISTEN, cl0wn🤡")
    assert pieces == [" you", " don", "'", " t", " listen", ",", " clown", " 🤡"]


def test_run_together_words_come_apart(tokenizer):
    assert tokenizer.tokenize("lovelymorningclown") == [" lovely", "morning", "clown"]


def test_a_known_word_is_never_split_and_a_word_inside_another_is_not_that_word(tokenizer):
    assert tokenizer.tokenize("ass embassy") == [" ass", " embassy"]
    assert " ass" not in tokenizer.tokenize("class pass bass")


def test_unseen_words_are_spelled_and_other_scripts_are_unknown(tokenizer):
    ids = tokenizer("Jinxed, quick wizard?").input_ids
    assert tokenizer.decode(ids, skip_special_tokens=True) == "jinxed, quick wizard?"
    assert tokenizer.unk_token_id in tokenizer("你好").input_ids


def test_a_batch_is_padded_but_never_cut(tokenizer):
    batch = tokenizer(["", "clown " * 1000], padding=True, truncation=True)
    assert list(batch) == ["input_ids", "attention_mask"]
    marks = [tokenizer.cls_token_id, tokenizer.sep_token_id]
    assert batch.input_ids[0] == marks + [tokenizer.pad_token_id] * 1000
    assert [sum(mask) for mask in batch.attention_mask] == [2, 1002]


def test_pieces_that_differ_in_case_or_accents_start_as_their_mean_by_use():
    pieces = [*PIECES, "también", "Tambien"]
    own = BertTokenizer({x: index for index, x in enumerate(pieces)}, do_lower_case=False)
    vocabulary = learn_vocabulary(own, ["también"] * 29 + ["Tambien"] * 9, [])
    sizes = {"hidden_size": 8, "num_hidden_layers": 0, "num_attention_heads": 1}
    encoder = BertModel(BertConfig(vocab_size=len(pieces), **sizes))
    [index] = vocabulary.tokenizer("TAMBIÉN", add_special_tokens=False).input_ids
    mean = torch.tensor([3.0, 1.0]) @ encoder.get_input_embeddings().weight[-2:]
    own_row = vocabulary.vectors(encoder, own)[index]
    assert torch.cosine_similarity(own_row, mean, 0).item() == pytest.approx(1)


def test_a_sentence_ends_at_its_mark_or_at_the_end_of_its_line(vocabulary, tokenizer):
    def ends(text):
        return sum(index in vocabulary.sentence_ends for index in tokenizer(text).input_ids)

    assert ends("you listen, the class will pass! such a clown? the test.") == 3
    assert ends("such a lovely morning\nYou will pass") == 1
    assert ends("<p>such a lovely morning</p><p>you will pass</p>") == 1
    assert ends("such a lovely morning and\nyou will pass") == 0


def test_a_piece_starts_as_what_it_means_to_the_encoder(vocabulary, tokenizer):
    sizes = {"hidden_size": 8, "num_hidden_layers": 0, "num_attention_heads": 1}
    encoder = BertModel(BertConfig(vocab_size=len(PIECES), **sizes))
    vectors, table = vocabulary.vectors(encoder, OWN), encoder.get_input_embeddings().weight
    assert len(vectors) == len(tokenizer)
    for piece, meaning in {
        **dict.fromkeys([" clown", "clown", " cl*wn", " nwolc"], ("clown",)),
        "shine": ["##shine"],
        " sunshine": ["sun", "##shine"],
        " 🤡": ["clown", "face"],
        "[SEP]": ["[SEP]"],
    }.items():
        mean = table[OWN.convert_tokens_to_ids(list(meaning))].mean(0)
        own = vectors[tokenizer.convert_tokens_to_ids(piece)]
        assert torch.cosine_similarity(own, mean, 0).item() == pytest.approx(1), piece
