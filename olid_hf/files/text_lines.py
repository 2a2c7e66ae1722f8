"""A text file's lines, unpacked and decoded."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import islice

from olid_hf.errors import OlidError
from olid_hf.files import limits
from olid_hf.files.packing import packing_of, refuse_binary, unpacking
from olid_hf.files.source import Source

BYTE_ORDER_MARK = "\ufeff"
_HEAD_BYTES = 4096
_UNDECODED = re.compile("[\udc80-\udcff]")
# How letters in UTF-16 look when they are read a byte at a time.
_WIDE_LETTERS = re.compile("(?:[A-Za-z]\0){3}")
_NARROW_WORDS = re.compile(b"[ -~]{12}|^[ -~]+\r?\n")


class Undecoded(str):
    """A line that is not in the file's encoding. It spoils only the row that it is part of."""


class TextLines:
    """Iterates once over the lines that follow `skip_rows`, with their line ends."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._lines = islice(self._read(), source.skip_rows, None)
        self.has_mark = False

    def __iter__(self) -> Iterator[str]:
        return self._lines

    def _read(self) -> Iterator[str]:
        source, number, packed_size = self._source, 0, 0
        try:
            with ExitStack() as stack:
                raw = stack.enter_context(source.open())
                if packing := packing_of(source.path, raw.peek(_HEAD_BYTES)):
                    raw = stack.enter_context(unpacking(raw, packing, source.name))
                    packed_size = 0 if source.live else source.path.stat().st_size
                _check_head(raw.peek(_HEAD_BYTES)[:_HEAD_BYTES], source)
                file = io.TextIOWrapper(raw, source.encoding, errors="surrogateescape", newline="")
                lines = iter(partial(file.readline, limits.MOST_CHARACTERS + 1), "")
                for number, line in enumerate(lines, 1):
                    source.size_read += len(line)
                    if packed_size:
                        limits.check_packing(source.name, packed_size, source.size_read)
                    yield self._checked(line, number)
        except UnicodeError:
            raise OlidError(wrong_encoding(source, number + 1)) from None

    def _checked(self, line: str, number: int) -> str:
        if number == 1 and line.startswith(BYTE_ORDER_MARK):
            line, self.has_mark = line[1:], True
        if "\0" in line:
            # UTF-16 has a zero byte beside the first line's end, whatever its language.
            if number == 1 or (number == 2 and line[0] == "\0"):
                raise OlidError(wrong_encoding(self._source, number))
            if _WIDE_LETTERS.search(line):
                return Undecoded(line)
        if len(line) > limits.MOST_CHARACTERS:
            raise OlidError(
                f"{self._source.name}, line {number}: over {limits.MOST_CHARACTERS:,} characters, "
                "which is the limit. Save it with a row to a line, as .csv or .jsonl."
            )
        return Undecoded(line) if not line.isascii() and _UNDECODED.search(line) else line


def encoding_name(encoding: str) -> str:
    """Python's own name for it, such as "utf-8" for "UTF8"."""
    try:
        # Refuses codecs that are not for text, such as base64.
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise OlidError(f"Unknown encoding {encoding!r}. Try utf-8, cp1252 or utf-16.") from None
    return codecs.lookup(encoding).name


def _check_head(head: bytes, source: Source) -> None:
    """Refuse what `--encoding` would turn into nonsense without any error."""
    refuse_binary(head, source.name)
    is_wide = encoding_name(source.encoding).startswith("utf-16-")
    # A line's end in UTF-16 has a zero byte.
    if is_wide and b"\n" in head and b"\0" not in head and _NARROW_WORDS.search(head):
        raise OlidError(f"{source.name} is not {source.encoding} text. Try utf-8 or cp1252.")


def wrong_encoding(source: Source, line: int) -> str:
    return (
        f"{source.name}, line {line}: this is not {source.encoding} text. Give the file's "
        "encoding, such as --encoding cp1252, --encoding utf-16 or --encoding utf-16-le."
    )


def numbered_lines(source: Source, lines: Iterator[str]) -> Iterator[tuple[int, str]]:
    """For a format with a row to a line: those that could be decoded, with their numbers."""
    for number, line in enumerate(lines, source.skip_rows + 1):
        if isinstance(line, Undecoded):
            source.bad_rows.report(wrong_encoding(source, number))
        else:
            yield number, line
