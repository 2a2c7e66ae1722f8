import pytest

from olid_hf.evaluation.span_scores import character_f1


@pytest.mark.parametrize(
    ("gold", "found", "expected"),
    [
        ([], [], 1),
        ([], [(0, 3)], 0),
        ([(0, 3)], [], 0),
        ([(0, 4), (10, 12)], [(2, 6)], 2 * 2 / (6 + 4)),
        ([(0, 4)], [(0, 3), (1, 4)], 1),
        ([(0, 4, 2 / 3), (4, 8, 1 / 3)], [(0, 4)], 1),
        ([(0, 4, sum([1 / 18] * 9))], [], 1),
    ],
)
def test_a_post_is_scored_on_the_characters_that_most_raters_marked(gold, found, expected):
    assert character_f1([gold], [found]) == pytest.approx(expected)


def test_each_post_counts_the_same_however_long_its_spans():
    assert character_f1([[(0, 100)], [(0, 1)]], [[(0, 100)], []]) == 0.5
