"""Text files that are compressed, and files that are not text at all."""

import codecs
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import IO, Any, NamedTuple

from olid_hf.errors import OlidError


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
    """By the file's first bytes, since a pipe has no name, or else by its name."""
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
