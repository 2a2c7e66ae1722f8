import pytest
from keyword_model import MAX_TOKENS

from olid_hf.inference.windows import window_spans

CALM = ["fine", "day"] * 500


@pytest.mark.parametrize("position", [0, 31, 32, MAX_TOKENS, 345, 500, 999, 1000])
def test_an_insult_is_found_wherever_it_stands(classifier, position):
    post = " ".join([*CALM[:position], "idiot", *CALM[position:]])
    (prediction,) = classifier.predict([post])
    assert (prediction.subtask_a, prediction.subtask_c) == ("OFF", "IND")
    passage = post[slice(*prediction.span)].split()
    assert "idiot" in passage
    assert len(passage) <= MAX_TOKENS


def test_length_alone_does_not_raise_the_score(classifier):
    short, long = classifier.predict(["fine day", " ".join(CALM)])
    assert long.scores == pytest.approx(short.scores)


def test_the_worst_passage_decides_every_level(classifier):
    (prediction,) = classifier.predict([" ".join(["damn", *CALM, "clowns", *CALM])])
    assert (prediction.subtask_b, prediction.subtask_c) == ("TIN", "GRP")


@pytest.mark.parametrize("filler", ["." * 5000, "fine," * 1000, "\n" * 5000 + "a " * 99])
def test_text_with_few_spaces_or_many_is_read_to_its_end(classifier, filler):
    (prediction,) = classifier.predict([f"{filler} idiot"])
    assert (prediction.subtask_a, prediction.span[1]) == ("OFF", len(filler) + 6)


def test_every_short_phrase_is_whole_in_some_window():
    post = " ".join(f"<{number}>" for number in range(203))
    passages = [post[start:end] for start, end in window_spans(post)]
    for first in range(196):
        phrase = " ".join(f"<{number}>" for number in range(first, first + 8))
        assert any(phrase in passage for passage in passages)
