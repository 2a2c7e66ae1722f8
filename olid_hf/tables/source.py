"""A user's file or stream, and its lines once they are unpacked and decoded."""

import codecs
import io
import logging
import re
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from io import BufferedReader
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, Literal, NamedTuple

import webencodings

from olid_hf.errors import OlidError, Remedy
from olid_hf.tables import limits

logger = logging.getLogger(__name__)

STANDARD_INPUT = "-"
Quotes = Literal["csv", "literal"]


class BadRow(OlidError):
    """A fault in one row, which the rows around it do not share."""


@dataclass
class BadRows:
    """Stops at the first bad row or, with `skip`, reports and counts each.

    Attributes:
        undecoded: How many lines were in another encoding. Their rows are kept.
    """

    skip: bool = False
    count: int = 0
    undecoded: int = 0

    def report(self, message: str, *remedies: Remedy) -> None:
        if not self.skip:
            skipping = Remedy("To go on past such rows", "skip_bad_rows", True)
            raise BadRow(message, *remedies, skipping) from None
        self.count += 1
        logger.warning(OlidError(f"Left out {message}", *remedies))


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
    quotes: Quotes | None = None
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


BYTE_ORDER_MARK = "\ufeff"
_HEAD_BYTES = 16
# Bytes that could not be decoded, and how letters in UTF-16 look when read a byte at a time.
_UNDECODED = re.compile("[\udc80-\udcff]|(?:[A-Za-z]\0){3}")


def is_undecoded(text: str) -> bool:
    return (not text.isascii() or "\0" in text) and bool(_UNDECODED.search(text))


class TextLines:
    """Iterates once over the lines that follow `skip_rows`, with their line ends.

    A line in another encoding is an error. Where bad rows are skipped it is a warning, but its row
    is never left out, since a wrong encoding would take abusive posts with it.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self._lines = islice(self._read(), source.skip_rows, None)
        self._encoding = source.encoding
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
                self._encoding = _encoding_of(raw.peek(_HEAD_BYTES)[:_HEAD_BYTES], source.encoding)
                file = io.TextIOWrapper(raw, self._encoding, errors="surrogateescape", newline="")
                lines = iter(partial(file.readline, limits.MOST_CHARACTERS + 1), "")
                for number, line in enumerate(lines, 1):
                    source.size_read += len(line)
                    if packed_size:
                        limits.check_packing(source.name, packed_size, source.size_read)
                    yield self._checked(line, number)
        except UnicodeError:
            raise self._wrong_encoding(number + 1) from None

    def _checked(self, line: str, number: int) -> str:
        source = self._source
        if number == 1 and line.startswith(BYTE_ORDER_MARK):
            line, self.has_mark = line[1:], True
        # Binary files have a zero byte near their start, and UTF-16 beside its first line's end.
        if (number == 1 and "\0" in line) or (number == 2 and line[0] == "\0"):
            raise OlidError(
                f"{source.name} is not {self._encoding} text. If it is an archive, a workbook or "
                "a database, unpack it or export its posts as .csv.",
                Remedy("If it is UTF-16 with no byte-order mark", "encoding", "utf-16-le"),
            )
        if len(line) > limits.MOST_CHARACTERS:
            raise OlidError(
                f"{source.name}, line {number}: over {limits.MOST_CHARACTERS:,} characters, "
                "which is the limit. Save it with a row to a line, as .csv or .jsonl."
            )
        if is_undecoded(line):
            if not source.bad_rows.skip:
                raise self._wrong_encoding(number)
            source.bad_rows.undecoded += 1
            logger.warning(self._wrong_encoding(number))
        return line

    def _wrong_encoding(self, line: int) -> OlidError:
        fault = f"{self._source.name}, line {line}: this is not {self._encoding} text."
        return OlidError(
            fault, Remedy("To read it in another encoding, such as cp1252", "encoding")
        )


def _encoding_of(head: bytes, given: str) -> str:
    """The encoding that a byte-order mark names, or else the given one."""
    codec = codecs.lookup(given)
    # The web has no UTF-32, whose mark starts as that of UTF-16 does.
    if codec.name.startswith("utf-32"):
        return given
    return webencodings.decode(head, webencodings.Encoding(given, codec))[1].name


def encoding_name(encoding: str) -> str:
    """Python's own name for it, such as "utf-8" for "UTF8"."""
    try:
        # Refuses codecs that are not for text, such as base64.
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise OlidError(f"Unknown encoding {encoding!r}. Try utf-8, cp1252 or utf-16.") from None
    return codecs.lookup(encoding).name


class Packing(NamedTuple):
    name: str
    module: str
    signature: bytes


_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
PACKING_OF_SUFFIX = {
    ".gz": Packing("gzip", "gzip", rb"\x1f\x8b"),
    ".zst": Packing("Zstandard", _ZSTD, rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
    ".bz2": Packing("bzip2", "bz2", rb"BZh\d1AY&SY"),
    ".xz": Packing("xz", "lzma", rb"\xfd7zXZ\x00"),
}
# Reddit's dumps are packed with the largest window, which Zstandard refuses unless it is told.
_LARGEST_WINDOW_LOG = 31


def unpacked_name(path: Path) -> Path:
    """Such as `posts.csv` for `posts.csv.gz`."""
    return path.with_suffix("") if path.suffix.lower() in PACKING_OF_SUFFIX else path


def packing_of(path: Path, head: bytes = b"") -> Packing | None:
    """How a file is compressed: by its first bytes, since a pipe has no name, or by its name."""
    signed = (x for x in PACKING_OF_SUFFIX.values() if re.match(x.signature, head))
    return next(signed, PACKING_OF_SUFFIX.get(path.suffix.lower()))


@contextmanager
def unpacking(raw: IO[bytes], packing: Packing, name: str) -> Iterator[Any]:
    module, settings = import_module(packing.module), {}
    if packing.module == _ZSTD:
        settings["options"] = {module.DecompressionParameter.window_log_max: _LARGEST_WINDOW_LOG}
    own_errors = [getattr(module, x) for x in ("ZstdError", "LZMAError") if hasattr(module, x)]
    try:
        with module.open(raw, "rb", **settings) as file:
            yield file
    except (OSError, EOFError, zlib.error, *own_errors) as error:
        raise OlidError(
            f"{name} is not a whole {packing.name} file ({error}). Pack or download it again."
        ) from None


def open_for_writing(path: Path, **settings: Any) -> Any:
    """A text file, packed as its name says."""
    packing = packing_of(path)
    return (import_module(packing.module).open if packing else open)(path, "wt", **settings)
