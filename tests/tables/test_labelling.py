from itertools import count, islice, repeat
from types import SimpleNamespace

import pytest

from olid_hf.tables import labelling, limits
from olid_hf.tables.labelling import Labelling
from olid_hf.tables.reading import read_rows
from olid_hf.tables.stream import RowStream

POST = "a post of about the usual length, which is a hundred characters".ljust(100)


@pytest.fixture
def clock(monkeypatch):
    """Stands still unless a test moves it."""
    clock = SimpleNamespace(now=1.0)
    monkeypatch.setattr(labelling, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def slow_down(classifier, method, clock, monkeypatch, seconds):
    original = getattr(classifier, method)

    def slowly(given, *options, **named):
        clock.now += seconds(given)
        return original(given, *options, **named)

    monkeypatch.setattr(classifier, method, slowly)


def endless(text, lines=None):
    return RowStream("endless", ["text"], zip(lines or count(1), repeat({"text": text})))


@pytest.mark.parametrize(("length", "sizes"), [(5, [800, 2048, 2048]), (50_000, [1, 8, 10])])
def test_an_endless_input_is_read_a_bounded_batch_at_a_time(classifier, clock, length, sizes):
    lines = count(1)
    batches = islice(Labelling(classifier, endless("a" * length, lines), "text"), 3)
    assert list(map(len, batches)) == sizes
    assert next(lines) == sum(sizes) + 1


def test_a_slow_model_gives_a_batch_every_second(classifier, clock, monkeypatch):
    slow_down(classifier, "predict", clock, monkeypatch, lambda texts: len(texts) / 128)
    batches = islice(Labelling(classifier, endless(POST), "text"), 4)
    assert list(map(len, batches)) == [40, 128, 128, 128]


def test_slow_explanations_do_not_hold_a_batch_back(classifier, clock, monkeypatch):
    slow_down(classifier, "explain", clock, monkeypatch, lambda text: 0.4)
    batches = islice(Labelling(classifier, endless("you idiot"), "text", explain=True), 2)
    assert [[row.line for row in batch] for batch in batches] == [[1, 2, 3, 4], [5, 6, 7, 8]]


def test_other_columns_count_towards_the_size_of_a_batch(classifier, clock, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_SIZE_GATHERED", 10_000)
    (tmp_path / "in.csv").write_text("text,page\n" + f"a,{'b' * 1000}\n" * 40)
    sizes = list(map(len, Labelling(classifier, read_rows(tmp_path / "in.csv"), "text")))
    assert sizes == [15, 10, 10, 5]


def test_a_stopped_stream_ends_in_time_and_loses_no_row(classifier, clock, monkeypatch):
    slow_down(classifier, "predict", clock, monkeypatch, lambda texts: sum(map(bool, texts)) / 128)
    posts = Labelling(classifier, endless(POST, range(1, 2001)), "text")
    posts.stop()
    assert [row.line for batch in posts for row in batch] == list(range(1, 2001))
    assert posts.counts == {"NOT": 680, "stopped": 1320}
    assert clock.now < 7
