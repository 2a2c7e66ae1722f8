"""Where rows come from, and what becomes of those that cannot be read."""

import logging
import shutil
import sys
from dataclasses import dataclass, field
from io import BufferedReader
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from olid_hf.errors import OlidError

logger = logging.getLogger(__name__)

STANDARD_INPUT = "-"


class BadRow(OlidError):
    """A fault in one row, which the rows around it do not share."""


class UnclearHeader(OlidError):
    """The row that was taken for the column names may be a title."""


@dataclass
class BadRows:
    """Stops at the first bad row or, with `skip`, reports and counts each."""

    skip: bool = False
    count: int = 0

    def report(self, message: str) -> None:
        if not self.skip:
            raise BadRow(message) from None
        self.count += 1
        logger.warning("Left out %s", message)


@dataclass
class Source:
    """A file or standard input, with what the user has said about it.

    Attributes:
        size_read: About how many characters its rows have held so far. Readers add to it.
    """

    path: Path
    encoding: str = "utf-8"
    text_column: str | None = None
    sheet: str | None = None
    skip_rows: int = 0
    bad_rows: BadRows = field(default_factory=BadRows)
    no_header: bool = False
    size_read: int = 0

    @property
    def is_piped(self) -> bool:
        return str(self.path) == STANDARD_INPUT

    @property
    def name(self) -> str:
        return "standard input" if self.is_piped else str(self.path)

    @property
    def live(self) -> bool:
        """Whether it is a stream, whose next row may be long in coming."""
        return self.is_piped or not self.path.is_file()

    def open(self) -> BufferedReader:
        if self.is_piped:
            return open(sys.stdin.fileno(), "rb", closefd=False)
        return self.path.open("rb")

    def open_seekable(self) -> IO[bytes]:
        """Parquet and workbooks are read from the end, so a stream is first copied to disk."""
        if not self.live:
            return self.open()
        copy = TemporaryFile()  # noqa: SIM115
        with self.open() as stream:
            shutil.copyfileobj(stream, copy)
        return copy
