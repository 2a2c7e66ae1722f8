"""A text file's lines, unpacked and decoded."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import islice

from olid_hf.errors import OlidError
from olid_hf.files import limits
from olid_hf.files.source import Source

BYTE_ORDER_MARK = "\ufeff"
_UNDECODED = re.compile("[\udc80-\udcff]")
# How letters in UTF-16 look when they are read a byte at a time.
_WIDE_LETTERS = re.compile("(?:[A-Za-z]\0){3}")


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
        source, number, size = self._source, 0, 0
        is_packed = source.path.suffix.lower() == ".gz"
        packed_size = source.path.stat().st_size if is_packed and not source.live else None
        try:
            with (
                source.open() as raw,
                io.TextIOWrapper(
                    gzip.GzipFile(fileobj=raw) if is_packed else raw,
                    source.encoding,
                    errors="surrogateescape",
                    newline="",
                ) as file,
            ):
                lines = iter(partial(file.readline, limits.MOST_CHARACTERS + 1), "")
                for number, line in enumerate(lines, 1):
                    if packed_size:
                        limits.check_packing(source.name, packed_size, size := size + len(line))
                    yield self._checked(line, number)
        except LookupError:
            advice = "Try utf-8, cp1252 or utf-16."
            raise OlidError(f"Unknown encoding {source.encoding!r}. {advice}") from None
        except UnicodeError:
            raise OlidError(wrong_encoding(source, number + 1)) from None
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise OlidError(
                f"{source.name} is not a whole gzip file ({error}). Pack or download it again."
            ) from None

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
