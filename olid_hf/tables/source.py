"""A user's file or stream, and its lines once they are decompressed and decoded."""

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
BYTE_ORDER_MARK = "\ufeff"
Quotes = Literal["csv", "literal"]

# Enough of a file's start to hold a byte-order mark or a compression format's signature.
_HEAD_BYTES = 16
# Bytes that could not be decoded, and how letters in UTF-16 look when read a byte at a time.
_UNDECODED = re.compile("[\udc80-\udcff]|(?:[A-Za-z]\0){3}")


class BadRow(OlidError):
    """A fault in one row, which does not keep the other rows from being read."""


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
    """A file or standard input, with the user's options for reading it.

    Attributes:
        encoding: Applies unless the file starts with a byte-order mark.
        text_column: If the user chose one, it helps to find the header, or a JSON file's list.
        sheet: The name of a workbook's sheet; by default the first that has a column of posts.
        skip_rows: How many lines, or rows of a sheet, stand above the header.
        no_header: The table's first row is data. Its columns are then `column_1` and so on, or
            `text` if it has only one.
        quotes: In a CSV or TSV, "literal" reads every quote as part of the text, and "csv" as
            the format has it. By default they are as "csv", unless they seem to join rows.
        size_read: About how many characters have been read so far. The readers add to it.
        has_mark: Whether the first line, once it is read, started with a byte-order mark.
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
    has_mark: bool = False

    @property
    def is_piped(self) -> bool:
        return str(self.path) == STANDARD_INPUT

    @property
    def name(self) -> str:
        return "standard input" if self.is_piped else str(self.path)

    @property
    def live(self) -> bool:
        """Whether it is a stream, such as a pipe, whose next row may take any time to arrive."""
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


def is_undecoded(text: str) -> bool:
    return (not text.isascii() or "\0" in text) and bool(_UNDECODED.search(text))


def text_lines(source: Source) -> Iterator[str]:
    """The lines that follow `skip_rows`, with their line ends.

    A line in another encoding is an error. Where bad rows are skipped it is a warning, but its row
    is never left out, since a wrong encoding would then hide abusive posts.
    """
    return islice(_decoded_lines(source), source.skip_rows, None)


def _decoded_lines(source: Source) -> Iterator[str]:
    number = compressed_size = 0
    try:
        with ExitStack() as stack:
            raw = stack.enter_context(source.open())
            if compression := _compression_of(source.path, raw.peek(_HEAD_BYTES)):
                raw = stack.enter_context(_decompressed(raw, compression, source.name))
                compressed_size = 0 if source.live else source.path.stat().st_size
            source.encoding = _encoding_of(raw.peek(_HEAD_BYTES)[:_HEAD_BYTES], source.encoding)
            file = io.TextIOWrapper(raw, source.encoding, errors="surrogateescape", newline="")
            lines = iter(partial(file.readline, limits.MOST_CHARACTERS + 1), "")
            for number, line in enumerate(lines, 1):
                source.size_read += len(line)
                if compressed_size:
                    limits.check_compression(source.name, compressed_size, source.size_read)
                if number == 1 and line.startswith(BYTE_ORDER_MARK):
                    line, source.has_mark = line[1:], True
                _check_line(source, line, number)
                yield line
    except UnicodeError:
        raise _wrong_encoding(source, number + 1) from None


def _check_line(source: Source, line: str, number: int) -> None:
    # Binary files have a zero byte near their start, and UTF-16 has one beside its first line end.
    if (number == 1 and "\0" in line) or (number == 2 and line[0] == "\0"):
        raise OlidError(
            f"{source.name} is not {source.encoding} text. If it is an archive, a workbook or "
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
            raise _wrong_encoding(source, number)
        source.bad_rows.undecoded += 1
        logger.warning(_wrong_encoding(source, number))


def _wrong_encoding(source: Source, line: int) -> OlidError:
    fault = f"{source.name}, line {line}: this is not {source.encoding} text."
    return OlidError(fault, Remedy("To read it in another encoding, such as cp1252", "encoding"))


def _encoding_of(head: bytes, given: str) -> str:
    """The encoding that a byte-order mark names, or else the given one."""
    codec = codecs.lookup(given)
    # webencodings does not know UTF-32, and would take its mark for that of UTF-16.
    if codec.name.startswith("utf-32"):
        return given
    return webencodings.decode(head, webencodings.Encoding(given, codec))[1].name


def encoding_name(encoding: str) -> str:
    """Python's own name for an encoding, such as "utf-8" for "UTF8"."""
    try:
        # Refuses codecs that are not for text, such as base64.
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise OlidError(f"Unknown encoding {encoding!r}. Try utf-8, cp1252 or utf-16.") from None
    return codecs.lookup(encoding).name


class _Compression(NamedTuple):
    name: str
    module: str
    signature: bytes  # a regular expression for a file's first bytes


_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_COMPRESSION_OF_SUFFIX = {
    ".gz": _Compression("gzip", "gzip", rb"\x1f\x8b"),
    ".zst": _Compression("Zstandard", _ZSTD, rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
    ".bz2": _Compression("bzip2", "bz2", rb"BZh\d1AY&SY"),
    ".xz": _Compression("xz", "lzma", rb"\xfd7zXZ\x00"),
}
# Reddit's dumps use the largest window, which Zstandard refuses by default.
_LARGEST_WINDOW_LOG = 31


def unpacked_name(path: Path) -> Path:
    """The path without a compression suffix, such as `posts.csv` for `posts.csv.gz`."""
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSION_OF_SUFFIX else path


def _compression_of(path: Path, head: bytes = b"") -> _Compression | None:
    """The compression that a file's first bytes show, as in a pipe, or else that its name says."""
    signed = (x for x in _COMPRESSION_OF_SUFFIX.values() if re.match(x.signature, head))
    return next(signed, _COMPRESSION_OF_SUFFIX.get(path.suffix.lower()))


@contextmanager
def _decompressed(raw: IO[bytes], compression: _Compression, name: str) -> Iterator[Any]:
    module, settings = import_module(compression.module), {}
    if compression.module == _ZSTD:
        settings["options"] = {module.DecompressionParameter.window_log_max: _LARGEST_WINDOW_LOG}
    own_errors = [getattr(module, x) for x in ("ZstdError", "LZMAError") if hasattr(module, x)]
    try:
        with module.open(raw, "rb", **settings) as file:
            yield file
    except (OSError, EOFError, zlib.error, *own_errors) as error:
        raise OlidError(
            f"{name} is not a whole {compression.name} file ({error}). Pack or download it again."
        ) from None


def open_for_writing(path: Path, **settings: Any) -> Any:
    """Open a text file for writing, compressed if its name says so."""
    compression = _compression_of(path)
    return (import_module(compression.module).open if compression else open)(path, "wt", **settings)
