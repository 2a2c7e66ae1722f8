"""Word vectors from GloVe and word2vec files, streamed so that only the wanted rows are kept."""

import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from tqdm.auto import tqdm

from olid_hf.errors import OlidError

Vectors = dict[str, np.ndarray]


def read_vectors(path: Path, wanted: Collection[str] | None, dimension: int) -> Vectors:
    """Read text, binary (`.bin`) or zipped vectors. `dimension` picks among a zip's members."""
    keys = None if wanted is None else {word.encode() for word in wanted}
    vectors: Vectors = {}
    try:
        with _open_table(path, dimension) as table:
            binary = table.name.endswith(".bin")
            rows = _binary_rows(table) if binary else _text_rows(table)
            for word, raw in tqdm(rows, desc=f"Reading {path.name}", unit=" words", leave=False):
                if keys is None or word in keys:
                    values = np.frombuffer(raw, "<f4") if binary else raw.split()
                    vectors.setdefault(word.decode(), np.array(values, dtype=np.float32))
    except OlidError:
        raise
    except (ValueError, zipfile.BadZipFile) as error:
        raise OlidError(
            f"{path} is not a whole GloVe or word2vec file ({error}). Give a text table, a "
            "binary one named *.bin, or a zip of either."
        ) from None
    if not vectors:
        raise OlidError(f"{path} has a vector for none of the words. Give an English word table.")
    return vectors


@contextmanager
def _open_table(path: Path, dimension: int) -> Iterator[IO[bytes]]:
    if path.suffix.lower() != ".zip":
        with path.open("rb") as table:
            yield table
        return
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        matches = [name for name in names if f".{dimension}d." in name] or names
        if len(matches) != 1:
            raise OlidError(
                f"{path} has no single {dimension}d table, but {', '.join(names)}. "
                "Unpack the one you want and give that file."
            )
        with archive.open(matches[0]) as table:
            yield table


def _text_rows(table: IO[bytes]) -> Iterator[tuple[bytes, bytes]]:
    # Bytes, because one GloVe token is U+0085, which text methods take for white space.
    size = None
    for number, line in enumerate(table, 1):
        line = line.removeprefix(b"\xef\xbb\xbf").rstrip().replace(b"\t", b" ")
        word, _, values = line.partition(b" ")
        if not line or (size is None and word.isdigit() and values.isdigit()):
            continue  # word2vec's header
        count = values.count(b" ") + 1
        size = size or len([float(value) for value in values.split()])
        if count < size or not size:
            raise ValueError(f"line {number} is too short")
        if count == size:  # A longer line is a phrase with spaces, which no token equals.
            yield word, values


def _binary_rows(table: IO[bytes]) -> Iterator[tuple[bytes, bytes]]:
    count, size = map(int, table.readline().split())
    for _ in range(count):
        word = bytearray()
        while (letter := table.read(1)) not in (b" ", b""):
            word += letter
        values = table.read(4 * size)
        if len(values) < 4 * size:
            raise ValueError("it ends early")
        yield bytes(word.lstrip(b"\n")), values
