import html
import re
from random import Random

import pytest

from olid_hf.data.disguises import DISGUISES, augment

OVERRIDE = "\u202e"  # a browser shows what follows it from right to left
POST = '@USER that\'s a "dreadful" plan & these clowns know it URL'
SEEDS = range(100)


def disguised(kind, text=POST):
    return [DISGUISES[kind](text, Random(seed)) for seed in SEEDS]


def as_shown(text):
    return text[:0:-1] if text.startswith(OVERRIDE) else text


@pytest.mark.parametrize("kind", DISGUISES)
def test_a_disguise_changes_the_post_and_repeats_with_its_seed(kind):
    assert sum(text != POST for text in disguised(kind)) >= 95
    assert disguised(kind) == disguised(kind)


@pytest.mark.parametrize("kind", DISGUISES)
@pytest.mark.parametrize("text", ["", "?!", "😀", "a"])
def test_a_post_without_words_keeps_its_content(kind, text):
    assert text.lower() in as_shown(DISGUISES[kind](text, Random(0))).lower()


@pytest.mark.parametrize(
    "kind", ["digit spellings", "star spellings", "look-alike letters", "styled letters", "typos"]
)
def test_any_one_word_is_hit_in_most_posts(kind):
    assert 55 <= sum("clowns" not in text for text in disguised(kind)) <= 85


def test_starred_words_stay_readable():
    assert set(disguised("star spellings", "clown")) == {"cl*wn", "cl**n"}


def test_digits_replace_at_most_half_a_word():
    kept = {len(re.findall("[a-z]", text)) for text in disguised("digit spellings", "easiest")}
    assert kept == {4, 5, 6}


def test_entities_and_joins_lose_no_letters():
    assert {html.unescape(text) for text in disguised("HTML entities")} == {POST}
    assert set(disguised("run-together words", "what a clown")) == {"whataclown"}
    assert set(disguised("hashtags", "what a clown")) == {"#whataclown", "#WhatAClown"}


def test_augmenting_varies_in_strength_and_leaves_placeholders():
    copies = [augment(POST, Random(seed)) for seed in range(300)]
    copies = [copy for copy in copies if OVERRIDE not in copy]
    assert all(copy.startswith("@USER ") and copy.endswith(" URL") for copy in copies)
    assert {1, 2, 3, 4, 5} <= {len(set(POST.split()) - set(copy.split())) for copy in copies}
