"""Parquet, in and out. Import this module only when it is needed: pyarrow is slow to load."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any
from weakref import finalize

from olid_hf.errors import OlidError, Remedy
from olid_hf.tables import limits
from olid_hf.tables.headers import distinct_columns
from olid_hf.tables.source import Source
from olid_hf.tables.stream import NumberedRow, RowStream
from olid_hf.tables.values import as_text

try:
    import pyarrow
    import pyarrow.compute
    import pyarrow.parquet
    from pyarrow import types
except ModuleNotFoundError:
    raise OlidError(
        "Parquet needs pyarrow, which the slim install leaves out. Run: pip install pyarrow"
    ) from None

_ROWS_PER_BATCH = 1024
_BYTES_PER_BATCH = 32_000_000
_BYTES_PER_VALUE = 8
# Without these a whole row group, often the whole file, is held in memory.
_STREAMING = {"pre_buffer": False, "buffer_size": 1 << 20}
_ROW_GROUP_BYTES = 16_000_000


class ArrowTable:
    """A Parquet file, whose rows can be read as Python values or as Arrow batches."""

    def __init__(self, source: Source) -> None:
        self._source, self._name, file = source, source.name, source.open_seekable()
        finalize(self, file.close)
        self._packed = os.fstat(file.fileno()).st_size
        with self._explaining_damage():
            self._file = pyarrow.parquet.ParquetFile(file, **_STREAMING)
            self.schema, metadata = self._file.schema_arrow, self._file.metadata
            # `records` converts these. A caller may drop those that it copies as Arrow.
            self.python_columns = distinct_columns(self.schema.names, self._name)
            self._as_dictionaries = pyarrow.parquet.ParquetFile(
                file,
                metadata=metadata,
                read_dictionary=[column.path for column in self._file.schema],
                **_STREAMING,
            )
        groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
        limits.check_compression(self._name, self._packed, sum(x.total_byte_size for x in groups))
        values = sum(x.column(i).num_values for x in groups for i in range(x.num_columns))
        limits.check_repeats(self._name, self._packed, values * _BYTES_PER_VALUE)

    def batches(self) -> Iterator[pyarrow.RecordBatch]:
        size = 0
        with self._explaining_damage():
            for group in range(self._file.num_row_groups):
                rows = self._rows_per_batch(group)
                for batch in self._file.iter_batches(rows, [group], use_threads=False):
                    limits.check_repeats(self._name, self._packed, size := size + _size(batch))
                    yield batch

    def records(self) -> Iterator[dict[str, Any]]:
        for batch in self.batches():
            self._source.size_read += _size(batch)
            columns = [self._values(batch, name) for name in self.python_columns]
            for values in zip(*columns, strict=True):
                yield dict(zip(self.python_columns, values, strict=True))

    def first_rows(self, count: int) -> list[dict[str, Any]]:
        """Up to `count` rows, without any column whose values Python cannot hold."""
        columns = {}
        for batch in islice(self.batches(), 1):
            for name in self.schema.names:
                with suppress(OlidError):
                    columns[name] = self._values(batch.slice(0, count), name)
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _rows_per_batch(self, group: int) -> int:
        """How many rows fit in a batch's memory, if every row holds each column's longest value."""
        metadata, row_size = self._file.metadata.row_group(group), 1
        for index in range(metadata.num_columns):
            chunk = metadata.column(index)
            longest = max(self._file.schema.column(index).length, _BYTES_PER_VALUE)
            if chunk.physical_type == "BYTE_ARRAY":
                longest = max(longest, self._longest_repeated(group, chunk))
            row_size += longest * math.ceil(chunk.num_values / max(metadata.num_rows, 1))
        return max(1, min(_BYTES_PER_BATCH // row_size, _ROWS_PER_BATCH))

    def _longest_repeated(self, group: int, chunk: Any) -> int:
        """A bound on the length of any string that is stored once and stands in many rows."""
        if "DELTA_BYTE_ARRAY" in chunk.encodings:
            return chunk.total_uncompressed_size
        if not chunk.has_dictionary_page:
            return 0

        def strings(rows: int) -> Iterator[pyarrow.Array]:
            column = [chunk.path_in_schema]
            batches = self._as_dictionaries.iter_batches(rows, [group], column, use_threads=False)
            return (_innermost(batch.column(0)) for batch in batches)

        if not all(types.is_dictionary(first.type) for first in islice(strings(1), 1)):
            return chunk.total_uncompressed_size
        # The whole dictionary comes with the first batch that has a value.
        words = next(filter(len, (x.dictionary for x in strings(_ROWS_PER_BATCH))), None)
        longest = pyarrow.compute.max(pyarrow.compute.binary_length(words)).as_py() if words else 0
        # All the items of a column of lists may be in one row, which cannot be split.
        items = chunk.num_values - self._file.metadata.row_group(group).num_rows
        limits.check_repeats(self._name, self._packed, longest * items)
        return longest

    def _values(self, batch: pyarrow.RecordBatch, name: str) -> list[Any]:
        try:
            return _without_nanoseconds(batch[name]).to_pylist()
        except (OverflowError, ValueError, pyarrow.ArrowException) as error:
            raise OlidError(
                f"{self._name} holds a value in {name!r} that Python cannot ({error}). "
                "Export that column as text, or write the output as .parquet."
            ) from None

    @contextmanager
    def _explaining_damage(self) -> Iterator[None]:
        try:
            yield
        except (pyarrow.ArrowException, OSError) as error:
            raise OlidError(
                f"{self._name} is not a whole Parquet file ({error}). Export it again."
            ) from None


def _size(batch: pyarrow.RecordBatch) -> int:
    """A batch's bytes with dictionaries decoded, since every batch carries the whole dictionary."""
    return sum(
        (x.dictionary_decode() if types.is_dictionary(x.type) else x).nbytes for x in batch.columns
    )


def _innermost(column: pyarrow.Array) -> pyarrow.Array:
    """The values of a column that was read with only one of its nested fields."""
    while column.type.num_fields:
        column = column.field(0) if types.is_struct(column.type) else column.values
    return column


def _without_nanoseconds(column: pyarrow.Array) -> pyarrow.Array:
    """Python's times stop at microseconds, so any that are finer become text."""

    def in_microseconds(kind: pyarrow.DataType) -> pyarrow.DataType:
        if types.is_timestamp(kind):
            return pyarrow.timestamp("us", kind.tz)
        return pyarrow.time64("us") if types.is_time(kind) else pyarrow.duration("us")

    coarse = _replacing_nanoseconds(column.type, in_microseconds)
    if coarse == column.type:
        return column
    try:
        return column.cast(coarse)
    except pyarrow.ArrowInvalid:
        return column.cast(_replacing_nanoseconds(column.type, lambda _: pyarrow.string()))


def _replacing_nanoseconds(
    kind: pyarrow.DataType, replace: Callable[[pyarrow.DataType], pyarrow.DataType]
) -> pyarrow.DataType:
    def inner(field: pyarrow.Field) -> pyarrow.Field:
        return field.with_type(_replacing_nanoseconds(field.type, replace))

    if types.is_struct(kind):
        return pyarrow.struct(map(inner, kind))
    if types.is_list(kind):
        return pyarrow.list_(inner(kind.value_field))
    if types.is_large_list(kind):
        return pyarrow.large_list(inner(kind.value_field))
    return replace(kind) if getattr(kind, "unit", None) == "ns" else kind


def read_parquet(source: Source) -> RowStream:
    if source.skip_rows:
        raise OlidError(
            f"{source.name} is Parquet, which has no title.",
            Remedy("To read it", "skip_rows", False),
        )
    table = ArrowTable(source)
    rows = RowStream(source.name, table.schema.names, enumerate(table.records(), 1), "parquet")
    rows.bad_rows, rows.arrow = source.bad_rows, table
    rows.sample = [_example(pyarrow.struct(table.schema))]
    return rows


def write_parquet(
    batches: Iterable[list[dict[str, Any]]], columns: dict[str, Any], path: Path
) -> None:
    """Write rows of known types.

    `columns` gives each name's type: "int64" or the like, [a type], or {name: type}.
    """
    schema = _schema(columns)
    _write((_record_batch(records, schema) for records in batches), schema, path)


def write_with_added_columns(
    table: ArrowTable, rows: Iterable[NumberedRow], columns: dict[str, Any], path: Path
) -> None:
    """Copy the table's columns unchanged and add those of `rows`. Other rows are left out."""
    added = _schema(columns)
    # The metadata is where pandas keeps its index and its own types.
    schema = pyarrow.schema([*table.schema, *added], table.schema.metadata)

    def joined() -> Iterator[pyarrow.RecordBatch]:
        remaining, first = iter(rows), 1
        row = next(remaining, None)
        for own in table.batches():
            kept = {}
            while row and row[0] < first + own.num_rows:
                kept[row[0] - first] = row[1]
                row = next(remaining, None)
            first += own.num_rows
            if len(kept) < own.num_rows:
                own = own.take(pyarrow.array(list(kept), "int64"))
            ours = _record_batch(list(kept.values()), added)
            yield pyarrow.record_batch([*own.columns, *ours.columns], schema=schema)

    _write(joined(), schema, path)


def _write(batches: Iterable[pyarrow.RecordBatch], schema: pyarrow.Schema, path: Path) -> None:
    """Join the batches into large row groups, which compress and read better."""
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        group: list[pyarrow.RecordBatch] = []
        size = 0
        for batch in batches:
            group.append(batch)
            size += batch.nbytes
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(pyarrow.Table.from_batches(group))
                group, size = [], 0
        if group:
            writer.write_table(pyarrow.Table.from_batches(group))


def _schema(columns: dict[str, Any]) -> pyarrow.Schema:
    def arrow_type(kind: Any) -> pyarrow.DataType:
        if isinstance(kind, dict):
            return pyarrow.struct({name: arrow_type(inner) for name, inner in kind.items()})
        if isinstance(kind, list):
            return pyarrow.list_(arrow_type(kind[0]))
        return pyarrow.type_for_alias(kind)

    return pyarrow.schema(arrow_type(columns))


def _record_batch(records: list[dict[str, Any]], schema: pyarrow.Schema) -> pyarrow.RecordBatch:
    def column(values: list[Any], kind: pyarrow.DataType) -> pyarrow.Array:
        if kind == pyarrow.string():
            # Parquet's strings are UTF-8, which has no way to hold half an emoji.
            values = [
                x if x is None else as_text(x).encode(errors="backslashreplace") for x in values
            ]
        elif kind == pyarrow.float64():
            values = [x if x is None else float(x) for x in values]
        return pyarrow.array(values, kind)

    columns = [column([row.get(field.name) for row in records], field.type) for field in schema]
    return pyarrow.record_batch(columns, schema=schema)


def _example(kind: pyarrow.DataType) -> Any:
    """A value in the shape of this type, to show which fields are nested in it."""
    if types.is_struct(kind):
        return {field.name: _example(field.type) for field in kind}
    if types.is_list(kind) or types.is_large_list(kind):
        return [_example(kind.value_type)]
    if types.is_dictionary(kind):
        return _example(kind.value_type)
    return "" if kind in (pyarrow.string(), pyarrow.large_string(), pyarrow.string_view()) else 0
