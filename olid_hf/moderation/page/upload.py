"""An uploaded file, read whole before any of it is scored, so that a fault in it shows at once."""

from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from olid_hf.errors import OlidError
from olid_hf.files.nesting import nested_fields
from olid_hf.files.reading import read_rows
from olid_hf.files.rows import Row, Rows
from olid_hf.files.source import BadRow
from olid_hf.inference.classifier import MAX_CHARACTERS

MAX_BYTES = 100_000_000
MAX_ROWS = 100_000
TOO_LARGE = "Split the file, or label it with the command olid-hf predict."
# In all columns, once unpacked, since every row stays in memory.
_MOST_CHARACTERS = 250_000_000
_MOST_COLUMNS_OFFERED = 50


class Reading(BaseModel):
    """How to read a file."""

    name: str = Field(max_length=255)
    text_column: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    skip_rows: int = 0
    no_header: bool = False
    skip_bad_rows: bool = False

    def open(self, path: Path) -> Rows:
        return read_rows(path, **self.model_dump(exclude={"name"}))


class Post(NamedTuple):
    line: int
    fields: dict[str, Any]
    text: str
    digest: str  # of the text
    unread: str | None  # why the model will not get it

    @property
    def key(self) -> str:
        """What its label is kept under. Other ways of reading the file give the post the same."""
        return f"{self.line}:{self.digest}"


@dataclass
class Upload:
    name: str
    rows: Rows
    text_column: str
    posts: list[Post]


def columns_to_offer(rows: Rows) -> list[str]:
    fields = (pair for row in rows.sample for pair in nested_fields(row))
    texts = (name for name, value in fields if isinstance(value, str))
    return list(dict.fromkeys([*rows.columns, *texts]))[:_MOST_COLUMNS_OFFERED]


def read_posts(rows: Rows, column: str) -> list[Post]:
    posts = []
    for row in rows:
        try:
            text = rows.text(row, column)
        except BadRow as error:
            rows.bad_rows.report(str(error))
            continue
        posts.append(_post(row, text))
        if len(posts) > MAX_ROWS or rows.size_read() > _MOST_CHARACTERS:
            limit = f"{MAX_ROWS:,} rows and {_MOST_CHARACTERS:,} characters"
            raise OlidError(f"The page takes at most {limit}. {TOO_LARGE}")
    return posts


def _post(row: Row, text: str | None) -> Post:
    if text is None:
        return Post(*row, "", digest="none", unread="missing")
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=12).hexdigest()
    return Post(*row, text, digest, "too long" if len(text) > MAX_CHARACTERS else None)
