"""An uploaded file, read into posts that keep their identity in another export."""

import re
from collections import Counter
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from olid_hf.errors import OlidError
from olid_hf.tables.headers import ID_COLUMNS
from olid_hf.tables.output import PREFIX
from olid_hf.tables.reading import read_rows
from olid_hf.tables.source import BadRow, Quotes
from olid_hf.tables.stream import RowStream
from olid_hf.tables.values import as_text, nested_fields, value_at
from olid_hf.tables.writing import escape_formula

MAX_BYTES = 100_000_000
MAX_ROWS = 100_000
TOO_LARGE = "Split the file, or label it with the command olid-hf predict."
# Every row stays in memory, so this counts all columns, once the file is unpacked.
_MAX_TOTAL_CHARACTERS = 250_000_000
_MAX_COLUMNS_OFFERED = 50


class ReadOptions(BaseModel):
    """How to read a file."""

    name: str = Field(max_length=255)
    text_column: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    skip_rows: int = 0
    no_header: bool = False
    skip_bad_rows: bool = False
    quotes: Quotes | None = None

    def open(self, path: Path) -> RowStream:
        return read_rows(path, **self.model_dump(exclude={"name"}))


class Post(NamedTuple):
    """A row of the file.

    Attributes:
        text: None if the row lacks its text.
        id: The post's id in the file, if the file has ids.
        digest: A hash of the text. The browser stores scores under it.
        key: A hash of the id and the text, wherever the row is. The browser stores labels under it.
    """

    line: int
    fields: dict[str, Any]
    text: str | None
    id: Any
    digest: str
    key: str


@dataclass
class Upload:
    name: str
    rows: RowStream
    text_column: str
    posts: list[Post]


def columns_to_offer(rows: RowStream) -> list[str]:
    fields = (pair for row in rows.sample for pair in nested_fields(row))
    texts = (name for name, value in fields if isinstance(value, str))
    return list(dict.fromkeys([*rows.columns, *texts]))[:_MAX_COLUMNS_OFFERED]


def read_posts(rows: RowStream, column: str) -> list[Post]:
    id_column = _id_column(rows, column)
    is_escaped = rows.format == "csv" and bool(result_columns(rows))
    posts = []
    copies: Counter[str] = Counter()
    for row in rows:
        try:
            text = rows.text(row, column)
        except BadRow as error:
            rows.bad_rows.report(error.message, *error.remedies)
            continue
        post_id = value_at(row[1], id_column) if id_column else None
        if is_escaped:
            text, post_id = _unescaped(text), _unescaped(post_id)
        digest = "missing" if text is None else _digest(text)
        identity = _digest(f"{digest}:{as_text(post_id)}")
        copies[identity] += 1
        posts.append(Post(*row, text, post_id, digest, f"{identity}:{copies[identity]}"))
        if len(posts) > MAX_ROWS or rows.size_read() > _MAX_TOTAL_CHARACTERS:
            limit = f"{MAX_ROWS:,} rows and {_MAX_TOTAL_CHARACTERS:,} characters"
            raise OlidError(f"The page takes at most {limit}. {TOO_LARGE}")
    return posts


def result_columns(rows: RowStream) -> list[str]:
    """If the page or `predict` wrote this file: the first column of results, and all after it."""
    names = set(rows.columns)
    for position, name in enumerate(rows.columns):
        if match := re.fullmatch(f"((?:{PREFIX})*)subtask_a", name):
            prefix = match[1]
            if f"{prefix}skipped" in names and names & {f"{prefix}span", f"{prefix}span_start"}:
                return rows.columns[position:]
    return []


def _id_column(rows: RowStream, text_column: str) -> str | None:
    """The column of ids. For a nested text, an id in the same object comes first."""
    holder = text_column.rpartition(".")[0]
    beside = value_at(rows.sample[0], holder) if holder and rows.sample else None
    if isinstance(beside, dict) and (found := [x for x in ID_COLUMNS if x in beside]):
        return f"{holder}.{found[0]}"
    return rows.find_column(*ID_COLUMNS)


def _unescaped(cell: str | None) -> str | None:
    """The cell without the apostrophe that we put before what looks like a formula."""
    return cell[1:] if cell and escape_formula(cell[1:]) == cell else cell


def _digest(text: str) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=12).hexdigest()
