from pathlib import Path

import pytest
from tokenizers import Tokenizer, normalizers

from olid_hf import DEFAULT_MODEL
from olid_hf.inference.word_list import WordList


@pytest.fixture(scope="module")
def normalizer():
    return Tokenizer.from_file(str(Path(DEFAULT_MODEL) / "tokenizer.json")).normalizer


ENTRIES = [
    ("a$$", ["you A$$!", "a\u200b$$"], ["have a nice day", "a $$ fine", "a$$et"]),
    ("a$$hole", ["an a$$hole"], ["dig a hole"]),
    ("f***", ["f*** off"], ["press f", "f*"]),
    ("c++", ["I like C++.", "ｃ＋＋"], ["plan c", "c + + d", "abc++"]),
    ("(((they)))", ["so (((They))) say"], ["they say", "(they)"]),
    ("**bold**", ["a **bold** move"], ["a bold move"]),
    ("A$AP", ["a$ap"], ["reply asap"]),
    ("@troll", ["hi @troll"], ["a troll", "@friend"]),
    ("#tag", ["a #tag"], ["a tag"]),
    ("$$$", ["win $$$"], ["win $5"]),
    ("t.me", ["https://t.me/spam", "go to T.ME"], ["it isn't me", "I can't. Me neither"]),
    (".ru", ["see spam.ru"], ["ru there"]),
    ("gold.example", ["http://gold.example/a"], ["https://other.example", "a gold example"]),
    ("kkkk", ["KKKK"], ["k thanks"]),
    ("idiot", ["1d10t", "idiiiot", "ídіot", "id\u200biot", "(idiot)"], ["idiotic"]),
    ("go-away now", ["go away, now", "Go...away now"], ["go away"]),
    ("1488", ["1488"], ["25"]),
    ("url", ["a url"], ["https://other.example"]),
]


@pytest.mark.parametrize(("entry", "having", "lacking"), ENTRIES)
def test_an_entry_matches_what_was_written(normalizer, entry, having, lacking):
    words = WordList([entry], normalizer, also_as_written=True)
    assert [post for post in having + lacking if words.find(post)] == having


@pytest.mark.parametrize(("entry", "having", "lacking"), ENTRIES[:13])
def test_signs_count_in_an_allowed_entry_and_without_a_normaliser(entry, having, lacking):
    assert [post for post in having + lacking if WordList([entry], None).find(post)] == having


def test_an_emoji_and_its_name_are_not_taken_for_each_other():
    spelling_out = normalizers.Replace("🥕", " carrot ")
    for entry in ("🥕", "carrot"):
        words = WordList([entry], spelling_out, also_as_written=True)
        assert [post for post in ("a 🥕", "a carrot") if words.find(post)] == [f"a {entry}"]


def test_an_allowed_word_is_not_found_inside_a_disguised_one(normalizer):
    assert WordList(["ass"], normalizer).find("ass\u200bhole") == []
