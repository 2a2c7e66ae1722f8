from itertools import count, islice, repeat

import pytest

from olid_hf.files.reading import Rows
from olid_hf.moderation.labelling import Labelling


@pytest.mark.parametrize(("length", "most_rows"), [(5, 2048), (50_000, 10)])
def test_an_endless_input_is_read_a_bounded_batch_at_a_time(classifier, length, most_rows):
    lines = count(1)
    rows = Rows("endless", ["text"], zip(lines, repeat({"text": "a" * length})))
    first, second = islice(Labelling(classifier, rows, "text"), 2)
    assert len(first) == len(second) == most_rows
    assert next(lines) == 2 * most_rows + 1
