import pyarrow
import pyarrow.parquet
import pytest

from olid_hf import OlidError
from olid_hf.tables import limits, parquet
from olid_hf.tables.reading import read_rows, read_texts

LONG = "a" * 10_000


def save(folder, column, **settings):
    path = folder / "posts.parquet"
    pyarrow.parquet.write_table(
        pyarrow.table({"text": column}), path, compression="zstd", **settings
    )
    return path


@pytest.mark.parametrize(
    ("column", "settings"),
    [
        ([None, "short", *[LONG] * 300], {}),
        ([[], None, *[[LONG, LONG]] * 300], {}),
        ([{"n": 1, "body": LONG}] * 300, {}),
        (pyarrow.array([f'"{LONG}"'] * 300, pyarrow.json_()), {}),
        (pyarrow.array([LONG.encode()] * 300, pyarrow.binary(len(LONG))), {}),
        ([LONG] * 300, {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}),
    ],
    ids=["flat", "list", "struct", "extension", "fixed", "delta"],
)
def test_a_long_value_that_is_stored_once_is_read_in_small_batches(
    tmp_path, monkeypatch, column, settings
):
    monkeypatch.setattr(parquet, "_BYTES_PER_BATCH", 100_000)
    batches = list(read_rows(save(tmp_path, column, **settings)).arrow.batches())
    assert sum(map(len, batches)) == len(column)
    assert max(batch.nbytes for batch in batches) < 110_000


def test_ordinary_posts_are_read_in_full_batches(tmp_path):
    path = save(tmp_path, posts := [f"post {number}" for number in range(3000)])
    assert list(map(len, read_rows(path).arrow.batches())) == [1024, 1024, 952]
    assert list(read_texts(path)) == posts


@pytest.mark.parametrize(
    "column", [[LONG] * 300, [[LONG] * 300], [None] * 500_000], ids=["rows", "one row", "nulls"]
)
def test_a_tiny_file_that_spells_out_to_a_huge_one_is_refused(tmp_path, monkeypatch, column):
    monkeypatch.setattr(limits, "HARMLESS_BYTES", 100_000)
    with pytest.raises(OlidError, match="1,000 times its own size"):
        list(read_rows(save(tmp_path, column)))


def test_categories_count_once_for_each_row_that_uses_them(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_ROWS_PER_BATCH", 10)
    rows = read_rows(save(tmp_path, pyarrow.array(map(str, range(1000))).dictionary_encode()))
    assert [fields["text"] for _, fields in rows] == list(map(str, range(1000)))
    assert rows.size_read() < 10_000
