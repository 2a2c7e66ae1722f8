"""Parquet, in and out. Import this module only when it is needed: pyarrow is slow to load."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from olid_hf.errors import OlidError
from olid_hf.files.rows import Row, Rows
from olid_hf.files.source import Source
from olid_hf.files.values import as_text

try:
    import pyarrow
    import pyarrow.parquet
    from pyarrow import types

    from olid_hf.files.arrow_table import ArrowTable
except ModuleNotFoundError:
    raise OlidError(
        "Parquet needs pyarrow, which the slim install leaves out. "
        'Run this in the checkout: pip install "./slim[parquet]"'
    ) from None

_ROW_GROUP_BYTES = 16_000_000


def read_parquet(source: Source) -> Rows:
    if source.skip_rows:
        raise OlidError(f"{source.name} is Parquet, which has no title. Leave out --skip-rows.")
    table = ArrowTable(source)
    rows = Rows(source.name, table.schema.names, enumerate(table.records(), 1), "parquet")
    rows.bad_rows, rows.arrow = source.bad_rows, table
    rows.sample = [_example(pyarrow.struct(table.schema))]
    return rows


def write_parquet(
    batches: Iterable[list[dict[str, Any]]], columns: dict[str, Any], path: Path
) -> None:
    """`columns` gives each name's type: "int64" or the like, [a type], or {name: type}."""
    schema = _schema(columns)
    _write((_record_batch(records, schema) for records in batches), schema, path)


def write_beside(
    table: ArrowTable, rows: Iterable[Row], columns: dict[str, Any], path: Path
) -> None:
    """The table's own columns untouched, then those of `rows`, which number the rows to keep."""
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
