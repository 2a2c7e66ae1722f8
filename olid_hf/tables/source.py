"""A user's file or stream, and its lines once they are unpacked and decoded."""

import codecs
import io
import logging
import re
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from io import BufferedReader
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

from olid_hf.errors import OlidError
from olid_hf.tables import limits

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
    """The lines that could be decoded, with their numbers. The others are bad rows."""
    for number, line in enumerate(lines, source.skip_rows + 1):
        if isinstance(line, Undecoded):
            source.bad_rows.report(wrong_encoding(source, number))
        else:
            yield number, line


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

_UNPACK = "Unpack it, and give the file of posts that is inside."
_EXPORT = "Export its posts as .csv, .xlsx, .json or .jsonl."
_NOT_TEXT = {
    rb"PK\x03\x04": "a zip archive. Unpack it or, if it is a workbook, end its name with .xlsx.",
    rb"PAR1\x15": "Parquet. Unpack it if it is packed, and end its name with .parquet.",
    rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18|.{257}ustar[\x00 ][0 ]": f"an archive. {_UNPACK}",
    rb"\xd0\xcf\x11\xe0": "an old Excel file, or one with a password. Save it as .xlsx or .csv.",
    rb"%PDF-\d|\{\\rtf1": f"a document. {_EXPORT}",
    rb"SQLite format 3\x00|ARROW1\x00|Obj\x01": f"a database. {_EXPORT}",
}
_CONTROL_CODES = frozenset(range(32)) - set(b"\t\n\r\x1b")
_MOST_KINDS_OF_CONTROL_CODE = 7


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


def refuse_binary(head: bytes, name: str) -> None:
    """Some encoding reads any bytes, and the model would find the nonsense harmless."""
    for signature, description in _NOT_TEXT.items():
        if re.match(signature, head, re.DOTALL):
            raise OlidError(f"{name} is not text but {description}")
    if len(_CONTROL_CODES.intersection(head)) > _MOST_KINDS_OF_CONTROL_CODE and not _is_text(head):
        raise OlidError(f"{name} is not text in any encoding. {_EXPORT}")


def _is_text(head: bytes) -> bool:
    for encoding in ("utf-8", "utf-16-le", "utf-16-be"):
        with suppress(UnicodeError):
            # The last character may be cut in two.
            codecs.getincrementaldecoder(encoding)().decode(head)
            return True
    return False
