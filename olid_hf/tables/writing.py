"""Streams batches of rows out as JSON or CSV."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TextIO

from olid_hf.saving import staged
from olid_hf.tables.source import open_for_writing
from olid_hf.tables.values import JSON_DECODER, Number, as_json, as_text

Batches = Iterable[list[dict[str, Any]]]

# A signed number is no formula, and escaping it would turn a numeric column into text.
_FORMULA = re.compile(r"(?![+-]\d+(?:[.,]\d+)?(?:[eE][+-]?\d+)?\Z)(?:[\t\r]|\s*[-=+@＝＋－＠])")
# JSON allows these as they are, but a terminal obeys them and line splitters break at them.
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def draft_of(path: Path) -> AbstractContextManager[Path]:
    """Stage the user's output file. If `path` is a link, the file behind it is replaced."""
    return staged(path.resolve() if path.is_symlink() else path)


@contextmanager
def text_file(path: Path) -> Iterator[TextIO]:
    # Half an emoji has no UTF-8, so it is written as JSON would write it.
    with (
        draft_of(path) as draft,
        open_for_writing(draft, encoding="utf-8", errors="backslashreplace", newline="") as stream,
    ):
        yield stream


def write_jsonl(batches: Batches, stream: TextIO) -> None:
    for batch in batches:
        stream.write(_escape_controls("\n".join([*map(as_json, batch), ""])))
        stream.flush()


def write_json_array(batches: Batches, stream: TextIO) -> None:
    stream.write("[")
    before = "\n"
    for batch in filter(None, batches):
        stream.write(before + _escape_controls(",\n".join(map(as_json, batch))))
        stream.flush()
        before = ",\n"
    stream.write("\n]\n")


def _escape_controls(text: str) -> str:
    return _UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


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


@contextmanager
def with_column_types(batches: Batches) -> Iterator[tuple[dict[str, str], Batches]]:
    """Read every row, through a temporary file. Yield each key's Arrow type, and the batches."""
    kinds: dict[str, set[str]] = {}
    with TemporaryFile("w+", encoding="utf-8", errors="surrogatepass") as spool:
        for batch in batches:
            for row in batch:
                for key, value in row.items():
                    kinds.setdefault(key, set()).add(_kind(value))
            print(as_json(batch, allow_nan=True), file=spool)
        spool.seek(0)
        types = {key: _common_type(found) for key, found in kinds.items()}
        yield types, map(JSON_DECODER.decode, spool)


def escape_formula(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would run."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _kind(value: Any) -> str:
    """The name of a value's type. An "int" fits a float exactly, and a "long" fits 64 bits."""
    if type(value) is int:
        return "int" if abs(value) <= 2**53 else "long" if abs(value) < 2**63 else "huge"
    if isinstance(value, Number) and value.fits_a_float:
        return "float"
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
