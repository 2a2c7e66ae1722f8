"""Streams batches of rows out as JSON Lines, CSV or Parquet."""

import base64
import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    import pyarrow

Batches = Iterable[list[dict[str, Any]]]

# A signed number is no formula, and escaping it would turn a numeric column into text.
_FORMULA = re.compile(r"(?![+-]\d+(?:[.,]\d+)?(?:[eE][+-]?\d+)?\Z)(?:[\t\r]|\s*[-=+@＝＋－＠])")
# JSON allows these as they are, but a terminal obeys them and line splitters break at them.
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_ROW_GROUP_BYTES = 16_000_000


def write_jsonl(batches: Batches, stream: TextIO) -> None:
    for batch in batches:
        lines = "\n".join([*map(_json, batch), ""])
        stream.write(_UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", lines))
        stream.flush()


def write_csv(
    batches: Batches, columns: Sequence[str], stream: TextIO, delimiter: str, escape_formulas: bool
) -> None:
    def cell(value: Any) -> str | float | None:
        if value is None or type(value) is float:
            return value
        return escape_formula(as_text(value)) if escape_formulas else as_text(value)

    writer = csv.writer(stream, delimiter=delimiter)
    writer.writerow(map(cell, columns))
    for batch in batches:
        writer.writerows(map(cell, map(row.get, columns)) for row in batch)
        stream.flush()


def write_parquet(batches: Batches, schema: "pyarrow.Schema", path: Path) -> None:
    import pyarrow.parquet

    def column(values: list[Any], kind: pyarrow.DataType) -> pyarrow.Array:
        if kind == pyarrow.string():
            # Parquet's strings are UTF-8, which has no way to hold half an emoji.
            values = [
                None if value is None else as_text(value).encode(errors="backslashreplace")
                for value in values
            ]
        return pyarrow.array(values, kind)

    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        group: list[pyarrow.RecordBatch] = []
        size = 0
        for batch in batches:
            columns = [column([row.get(f.name) for row in batch], f.type) for f in schema]
            group.append(pyarrow.record_batch(columns, schema=schema))
            size += group[-1].nbytes
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(pyarrow.Table.from_batches(group))
                group, size = [], 0
        if group:
            writer.write_table(pyarrow.Table.from_batches(group))


@contextmanager
def surveyed(batches: Batches) -> Iterator[tuple[dict[str, str], Batches]]:
    """Each key's Arrow type, and the batches again. JSON rows share no header until the last."""
    kinds: dict[str, set[str]] = {}
    with TemporaryFile("w+", encoding="ascii") as spool:
        for batch in batches:
            for row in batch:
                for key, value in row.items():
                    kinds.setdefault(key, set()).add(_kind(value))
            print(json.dumps(batch), file=spool)
        spool.seek(0)
        yield {key: _common_type(found) for key, found in kinds.items()}, map(json.loads, spool)


def escape_formula(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would run."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def as_text(value: Any) -> str:
    """A value for a cell that holds only text. A missing one is empty, and a nested one is JSON."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, dict | list | tuple | bool):
        return _json(value)
    return _spell(value)


def _spell(value: Any) -> str:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_spell).encode


def _json(value: Any) -> str:
    try:
        return _encode(value)
    except ValueError:
        # JSON has no NaN and no infinity, and strict readers stop at them.
        return _encode(json.loads(json.dumps(value, default=_spell), parse_constant=lambda _: None))


def _kind(value: Any) -> str:
    if type(value) is int:
        return "int" if abs(value) <= 2**53 else "long" if abs(value) < 2**63 else "huge"
    return type(value).__name__


def _common_type(kinds: set[str]) -> str:
    """The type that holds all of these kinds of value exactly."""
    holders = {
        "null": set(),
        "bool": {"bool"},
        "int64": {"int", "long"},
        "double": {"int", "float"},
    }
    return next((name for name, held in holders.items() if kinds - {"NoneType"} <= held), "string")
