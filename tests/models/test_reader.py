"""The reader's windows: where they lie, and that each is judged as a post of its own."""

import torch
from tiny import WORDS, tiny_model

from olid_hf.models.reader import cut_windows

SIZE, OVERLAP = 10, 4
LENGTHS = torch.arange(1, 61)
MASK = torch.arange(60) < LENGTHS[:, None]


def places_in(windows, post):
    own = windows.of_post[post][windows.counted[post]]
    return [(windows.places[x][windows.mask[x]] % MASK.size(1)).tolist() for x in own]


def test_every_short_phrase_is_whole_in_a_window_that_has_the_posts_marks():
    windows = cut_windows(MASK, SIZE, OVERLAP)
    for post, length in enumerate(LENGTHS.tolist()):
        own = places_in(windows, post)
        assert (len(own) == 1) == (length <= SIZE + 2)
        assert all((x[0], x[-1]) == (0, length - 1) and len(x) <= SIZE + 2 for x in own)
        for start in range(1, length - 1):
            phrase = set(range(start, min(start + OVERLAP, length - 1)))
            assert any(phrase <= set(window) for window in own)


def test_a_posts_windows_do_not_depend_on_its_batch():
    together = cut_windows(MASK, SIZE, OVERLAP)
    for post in range(len(MASK)):
        assert places_in(cut_windows(MASK[[post]], SIZE, OVERLAP), 0) == places_in(together, post)


def test_each_token_gets_its_own_state_back():
    windows = cut_windows(MASK, SIZE, OVERLAP)
    expected = torch.arange(MASK.numel()).view_as(MASK)
    assert torch.equal(windows.places.flatten()[windows.of_token][MASK], expected[MASK])


@torch.no_grad()
def test_the_worst_window_decides_with_no_discount():
    model = tiny_model("reader")
    ids = torch.randint(len(WORDS), (1, 200))
    config = model.config
    places = cut_windows(ids >= 0, config.window_size, config.window_overlap).places
    alone, whole = model(ids[0][places]).level_logits, model(ids)
    worst = (alone[:, 1] - alone[:, 0]).argmax()
    expected = torch.cat([alone[worst, :7], alone[:, 7:13].amax(0), alone[:, 13:].mean(0)])
    torch.testing.assert_close(whole.level_logits[0], expected)
    assert whole.passage[0].tolist() == [places[worst, 1] - 1, places[worst, -2] + 1]


@torch.no_grad()
def test_the_encoder_never_holds_more_than_the_tokens_in_flight():
    model, held = tiny_model("reader"), []
    model.encoder.register_forward_hook(
        lambda _, __, output: held.append(output[0][..., 0].numel())
    )
    model(torch.randint(len(WORDS), (3, 500)))
    assert max(held) <= model.config.tokens_in_flight < 1500 < sum(held)
