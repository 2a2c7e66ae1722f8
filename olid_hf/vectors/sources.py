"""Where word and emoji vectors come from."""

import os
from collections.abc import Collection
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from sklearn.decomposition import PCA

from olid_hf.corpora import downloads
from olid_hf.errors import OlidError
from olid_hf.vectors.encoders import load_encoder
from olid_hf.vectors.reading import Vectors, read_vectors

GLOVE_REPOSITORY = "stanfordnlp/glove"
GLOVE_ARCHIVES = ("glove.twitter.27B", "glove.6B")
EMOJI2VEC_URL = (
    "https://raw.githubusercontent.com/uclnlp/emoji2vec/"
    "3f91c339df13b2a511d9e3a9f73efa7b61c54707/pre-trained/emoji2vec.bin"
)
EMOJI2VEC_SHA256 = "ca13da2b9a5329ee346d75f49a821e56c990373f637086a7e70cbc96c2fda11c"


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
        downloads.check_sha256(path, EMOJI2VEC_SHA256)
    else:
        try:
            path = downloads.fetch(EMOJI2VEC_URL, EMOJI2VEC_SHA256)
        except OlidError as error:
            raise OlidError(f"{error} Or set OLID_EMOJI_VECTORS to a local copy.") from None
    vectors = read_vectors(path, None, dimension)
    return dict(zip(vectors, reduced(np.stack(list(vectors.values())), dimension), strict=True))


def mean_piece_embeddings(encoder: str, words: list[str], dimension: int) -> np.ndarray:
    """Each word as the mean of the encoder's input embeddings of its subwords, reduced by PCA."""
    model, tokenizer = load_encoder(encoder)
    table = model.get_input_embeddings().get_parameter("weight").detach().float().numpy()
    # The space makes a byte-level tokenizer use its word-initial pieces.
    pieces = tokenizer([f" {word}" for word in words], add_special_tokens=False)["input_ids"]
    rows = [table[ids or [tokenizer.unk_token_id]].mean(0) for ids in pieces]
    return reduced(np.stack(rows), dimension)


def _from_encoder(encoder: str, words: list[str], dimension: int) -> Vectors:
    # A placeholder such as "<user>" means what its name means.
    spelled = [word.strip("<>") or word for word in words]
    return dict(zip(words, mean_piece_embeddings(encoder, spelled, dimension), strict=True))


def reduced(rows: np.ndarray, dimension: int) -> np.ndarray:
    components = min(dimension, *rows.shape)
    reduced = PCA(components, svd_solver="covariance_eigh").fit_transform(rows)
    return np.pad(reduced, ((0, 0), (0, dimension - components))).astype(np.float32)


def _download_glove(archive: str) -> Path:
    try:
        return Path(hf_hub_download(GLOVE_REPOSITORY, f"{archive}.zip"))
    except Exception as error:  # The client's errors share no narrower base.
        raise OlidError(
            f"Could not download {archive}.zip from {GLOVE_REPOSITORY} ({type(error).__name__}). "
            "Give --vectors a local GloVe or word2vec file, or an encoder such as "
            "sentence-transformers/all-MiniLM-L6-v2."
        ) from None
