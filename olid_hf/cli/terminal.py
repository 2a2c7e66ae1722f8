"""Showing other people's text in a terminal, where it must never act."""

import io
import re
import sys
import time
from collections.abc import Iterable, Iterator
from typing import TextIO, TypeVar

Item = TypeVar("Item")

# Control codes, and the marks that reverse the text around them.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_SECONDS_BETWEEN_UPDATES = {"terminal": 0.5, "log": 10.0}


def inert(text: str) -> str:
    """One line, with each control code spelled out as in a Python string."""
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text)


class InertStream(io.StringIO):
    """Passes on whole lines of CSV, keeping only their tabs and their last line break live."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__()
        self._stream = stream

    def write(self, line: str) -> int:
        return self._stream.write("\t".join(map(inert, line.rstrip("\r\n").split("\t"))) + "\n")

    def flush(self) -> None:
        self._stream.flush()

    def isatty(self) -> bool:
        return True


def with_progress(batches: Iterable[list[Item]]) -> Iterator[list[Item]]:
    """Count rows on standard error: in place in a terminal, and now and then in a log."""
    in_place = sys.stderr.isatty()
    pause = _SECONDS_BETWEEN_UPDATES["terminal" if in_place else "log"]
    started = shown = time.monotonic()
    rows, status = 0, ""
    try:
        for batch in batches:
            yield batch
            rows += len(batch)
            if (now := time.monotonic()) - shown >= pause:
                status, shown = f"{rows:,} rows so far, {rows / (now - started):,.0f} a second", now
                print(status.ljust(50), end="\r" if in_place else "\n", file=sys.stderr, flush=True)
    finally:
        if in_place and status:
            print(" " * 50, end="\r", file=sys.stderr, flush=True)
