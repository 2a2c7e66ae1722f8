"""Pretrained word vectors and encoders, and the word table that a run's fits share."""

import os
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from heapq import nlargest
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize
from tqdm.auto import tqdm
from transformers import AutoModel, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from olid_hf.data.downloads import check_sha256, fetch
from olid_hf.errors import OlidError
from olid_hf.models.preprocessing import (
    NUMBER,
    SPLITTERS,
    UNKNOWN,
    URL,
    USER,
    Preprocessor,
    word_counts,
)
from olid_hf.models.word_tokenizer import PADDING

# Kept although the training set lacks them, so that new text is not all unknown.
COMMON_WORDS = 30_000
# A word this frequent gets a row even if it has no vector.
FREQUENT = 5

GLOVE_REPOSITORY = "stanfordnlp/glove"
GLOVE_ARCHIVES = ("glove.twitter.27B", "glove.6B")
EMOJI2VEC_URL = (
    "https://raw.githubusercontent.com/uclnlp/emoji2vec/"
    "3f91c339df13b2a511d9e3a9f73efa7b61c54707/pre-trained/emoji2vec.bin"
)
EMOJI2VEC_SHA256 = "ca13da2b9a5329ee346d75f49a821e56c990373f637086a7e70cbc96c2fda11c"


Vectors = dict[str, np.ndarray]


@dataclass(frozen=True)
class WordTable:
    words: list[str]  # padding, unknown, the emoji, then the rest
    vectors: np.ndarray  # one of length 1 for each word, but zero for padding
    emoji_ids: range
    coverage: float  # the share of training tokens that have a pretrained vector


def build_word_table(
    texts: Iterable[str],
    style: str,
    source: str,
    dimension: int,
    with_emoji: bool,
    required: Collection[str] = (),
) -> WordTable:
    tokenize = SPLITTERS[style] if style == "plain" else Preprocessor(style).tokenize
    counts = Counter(token.lower() for text in texts for token in tokenize(text))
    english = word_counts()
    common = nlargest(COMMON_WORDS, english, key=english.__getitem__)
    wanted = {USER, URL, NUMBER, *required, *common, *counts} - {UNKNOWN}
    found = word_vectors(source, wanted, dimension)
    dimension = len(next(iter(found.values())))
    emoji = emoji_vectors(dimension) if with_emoji else {}
    found |= emoji

    frequent = {token for token, count in counts.items() if count >= FREQUENT}
    rest = (found.keys() | frequent | {*required}) - emoji.keys() - {PADDING, UNKNOWN}
    words = [PADDING, UNKNOWN, *emoji, *sorted(rest)]
    random = np.random.default_rng(0)
    rows = [found[word] if word in found else random.normal(size=dimension) for word in words]
    vectors = normalize(np.array(rows, dtype=np.float32))
    vectors[0] = 0
    covered = sum(count for token, count in counts.items() if token in found)
    return WordTable(words, vectors, range(2, 2 + len(emoji)), covered / max(counts.total(), 1))


def is_encoder(source: str) -> bool:
    """Whether `source` names an encoder, which has a vector for any string, rather than a table."""
    looks_like_file = Path(source).suffix.lower() in (".txt", ".vec", ".bin", ".zip")
    return source not in GLOVE_ARCHIVES and not looks_like_file and not Path(source).is_file()


def word_vectors(source: str, words: Collection[str], dimension: int) -> Vectors:
    """Vectors for as many of `words` as `source` has. A plain file keeps its own dimension."""
    if is_encoder(source):
        return _from_encoder(source, sorted(words), dimension)
    path = _download_glove(source) if source in GLOVE_ARCHIVES else Path(source)
    if not path.is_file():
        raise OlidError(f"There is no vectors file at {path}. Check the path given to --vectors.")
    return read_vectors(path, words, dimension)


def emoji_vectors(dimension: int) -> Vectors:
    """emoji2vec, brought to the words' dimension by PCA."""
    if local := os.environ.get("OLID_EMOJI_VECTORS"):
        path = Path(local)
        check_sha256(path, EMOJI2VEC_SHA256)
    else:
        try:
            path = fetch(EMOJI2VEC_URL, EMOJI2VEC_SHA256)
        except OlidError as error:
            raise OlidError(f"{error} Or set OLID_EMOJI_VECTORS to a local copy.") from None
    vectors = read_vectors(path, None, dimension)
    return dict(
        zip(vectors, reduce_by_pca(np.stack(list(vectors.values())), dimension), strict=True)
    )


def mean_piece_embeddings(encoder: str, words: list[str], dimension: int) -> np.ndarray:
    """Each word as the mean of the encoder's input embeddings of its subwords, reduced by PCA."""
    model, tokenizer = load_encoder(encoder)
    table = model.get_input_embeddings().get_parameter("weight").detach().float().numpy()
    # The space makes a byte-level tokenizer use its word-initial pieces.
    pieces = tokenizer([f" {word}" for word in words], add_special_tokens=False)["input_ids"]
    rows = [table[ids or [tokenizer.unk_token_id]].mean(0) for ids in pieces]
    return reduce_by_pca(np.stack(rows), dimension)


def _from_encoder(encoder: str, words: list[str], dimension: int) -> Vectors:
    # A placeholder such as "<user>" means what its name means.
    spelled = [word.strip("<>") or word for word in words]
    return dict(zip(words, mean_piece_embeddings(encoder, spelled, dimension), strict=True))


def reduce_by_pca(rows: np.ndarray, dimension: int) -> np.ndarray:
    components = min(dimension, *rows.shape)
    reduce_by_pca = PCA(components, svd_solver="covariance_eigh").fit_transform(rows)
    return np.pad(reduce_by_pca, ((0, 0), (0, dimension - components))).astype(np.float32)


def _download_glove(archive: str) -> Path:
    try:
        return Path(hf_hub_download(GLOVE_REPOSITORY, f"{archive}.zip"))
    except Exception as error:  # The client's errors share no narrower base.
        raise OlidError(
            f"Could not download {archive}.zip from {GLOVE_REPOSITORY} ({type(error).__name__}). "
            "Give --vectors a local GloVe or word2vec file, or an encoder such as "
            "sentence-transformers/all-MiniLM-L6-v2."
        ) from None


def load_encoder(
    name: str, auto_class: Any = AutoModel, **settings: Any
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    try:
        model = auto_class.from_pretrained(name, dtype=torch.float32, **settings)
        return model, AutoTokenizer.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise OlidError(
            f"Could not load the model {name!r}. Check the Hub id or folder, and the "
            f"connection. ({str(error).splitlines()[0]})"
        ) from None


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
