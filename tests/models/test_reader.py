"""The reader's passages: where they lie, and that each is judged as a post of its own."""

import math
from itertools import pairwise
from random import Random

import pytest
import torch
from tiny import WORDS, tiny_model

from olid_hf.models.reader import add_pairs, cut_windows, find_sentences

SIZE, OVERLAP, PAIR = 10, 4, 8
STOP, MARK = WORDS.index("."), len(WORDS)
WORD_IDS = [index for index, word in enumerate(WORDS) if word.isalpha()]


def random_post(length, seed, stops=0.2):
    rng = Random(seed)
    inner = (STOP if rng.random() < stops else rng.choice(WORD_IDS) for _ in range(length))
    return [MARK, *inner, MARK]


def passages_of(posts, size=SIZE, overlap=OVERLAP, pair=PAIR):
    """For each post, the places of each passage's tokens."""
    ids = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, posts)), batch_first=True)
    sizes = torch.tensor([len(post) - 2 for post in posts])
    windows, _ = cut_windows(*find_sentences(ids == STOP, sizes, size), size, overlap)
    found = [[] for _ in posts]
    for post, start, count in zip(*(x.tolist() for x in add_pairs(windows, pair)[0]), strict=True):
        found[post].append(range(start + 1, start + 1 + count))
    return found


def sentences_of(post):
    starts = [i for i in range(2, len(post) - 1) if post[i - 1] == STOP != post[i]]
    return [range(*edges) for edges in pairwise([1, *starts, len(post) - 1])]


POSTS = [random_post(length, length, stops) for length in range(60) for stops in (0, 0.2)]


def test_a_short_post_is_read_once_and_a_long_one_by_sentences_and_short_pairs():
    for post, passages in zip(POSTS, passages_of(POSTS), strict=True):
        if len(post) <= SIZE + 2:
            assert passages == [range(1, len(post) - 1)]
            continue
        sentences = sentences_of(post)
        pairs = [range(one.start, other.stop) for one, other in pairwise(sentences)]
        assert {x for x in sentences if len(x) <= SIZE} <= set(passages)
        assert {x for x in pairs if len(x) <= PAIR} <= set(passages)
        assert all(len(x) <= SIZE and x.stop < len(post) for x in passages)


def test_every_short_phrase_of_a_long_sentence_is_whole_in_a_window():
    for post, passages in zip(POSTS, passages_of(POSTS), strict=True):
        for sentence in sentences_of(post):
            for start in sentence:
                phrase = set(range(start, min(start + OVERLAP, sentence.stop)))
                assert any(phrase <= set(passage) for passage in passages)


def test_a_posts_passages_do_not_depend_on_its_batch():
    assert [passages_of([post])[0] for post in POSTS] == passages_of(POSTS)


@pytest.mark.parametrize("length", [4, 7, 30, 200])
@torch.no_grad()
def test_the_worst_passage_decides_less_a_margin_that_grows_with_the_post(length):
    model, post = tiny_model("sentence-reader"), random_post(length, 0)
    config, whole = model.config, model(torch.tensor([post]))
    [passages] = passages_of([post], config.window_size, config.window_overlap, config.pair_size)
    outputs = [model(torch.tensor([[MARK, *post[x.start : x.stop], MARK]])) for x in passages]
    alone = torch.cat([output.level_logits for output in outputs])
    margin = (length > 6) * (0.5 + min(math.log(length / 6, 16), 1))
    alone[:, [1, *range(7, 13)]] -= margin
    worst = (alone[:, 1] - alone[:, 0]).argmax()
    expected = torch.cat([alone[worst, :7], alone[:, 7:].amax(0)])
    torch.testing.assert_close(whole.level_logits[0], expected)
    start, end = whole.passage[0].tolist()
    assert range(max(start, 1), end) == passages[worst]

    # A token that only one sentence holds has that sentence's own outputs.
    for passage, logits, output in zip(passages, alone, outputs, strict=True):
        for column, place in enumerate(passage, 1):
            if sum(place in other for other in passages) == 1:
                torch.testing.assert_close(whole.local_logits[0, place], logits)
                own = output.token_logits[0, column]
                torch.testing.assert_close(whole.token_logits[0, place], own)
    torch.testing.assert_close(whole.local_logits[0, :, 7:].amax(0), expected[7:])


@torch.no_grad()
def test_a_greeting_changes_nothing_after_the_first_sentence():
    model, post = tiny_model("sentence-reader"), random_post(120, 1)
    greeting = [*WORD_IDS[:2], STOP]
    plain = model(torch.tensor([post])).local_logits[0]
    greeted = model(torch.tensor([[MARK, *greeting, *post[1:]]])).local_logits[0, len(greeting) :]
    second = sentences_of(post)[1].start
    torch.testing.assert_close(greeted[second:], plain[second:])


@torch.no_grad()
def test_vectors_are_cut_into_the_same_sentences_as_their_ids():
    model, ids = tiny_model("sentence-reader"), torch.tensor([random_post(50, 2)])
    by_vectors = model(inputs_embeds=model.embed(ids)).level_logits
    torch.testing.assert_close(by_vectors, model(ids).level_logits)


@torch.no_grad()
def test_a_reader_with_no_sentence_ends_takes_its_worst_window_and_averages_the_language():
    model, post = tiny_model("reader"), random_post(200, 0, stops=0)
    [windows] = passages_of([post], model.config.window_size, model.config.window_overlap, 0)
    alone = model(torch.tensor([[MARK, *post[x.start : x.stop], MARK] for x in windows]))
    alone, whole = alone.level_logits, model(torch.tensor([post])).level_logits[0]
    worst = (alone[:, 1] - alone[:, 0]).argmax()
    expected = torch.cat([alone[worst, :7], alone[:, 7:13].amax(0), alone[:, 13:].mean(0)])
    torch.testing.assert_close(whole, expected)


@torch.no_grad()
def test_the_encoder_never_holds_more_than_the_tokens_in_flight():
    model, held = tiny_model("sentence-reader"), []
    model.encoder.register_forward_hook(
        lambda _, __, output: held.append(output[0][..., 0].numel())
    )
    model(torch.randint(len(WORDS), (3, 500)))
    assert max(held) <= model.config.tokens_in_flight < 1500 < sum(held)
