"""OLID v1.0 (Zampieri et al., 2019), read from its pinned release."""

import csv
import os
from pathlib import Path
from typing import Any

from olid_hf.corpora.downloads import check_sha256, fetch
from olid_hf.errors import OlidError
from olid_hf.heads import LEVELS

RELEASE_URL = (
    "https://raw.githubusercontent.com/idontflow/OLID/66fa62b22d57965986884d6b1491da2aed452f07"
)
TRAIN_FILE = "olid-training-v1.0.tsv"
# The test texts of levels B and C are among level A's, so their files are not needed.
TEST_FILE = "testset-levela.tsv"
LABEL_FILES = {level: f"labels-level{level}.csv" for level in LEVELS}
SPLIT_FILES = {"train": [TRAIN_FILE], "test": [TEST_FILE, *LABEL_FILES.values()]}
SHA256 = {
    TRAIN_FILE: "907e186e75876f1a77aeff72c97c988bdcd533493926567f7206da6f82f45ae9",
    TEST_FILE: "6ba3269424e3373fc8bb9fc05c884a4545c7699c8a1386bbf5b282478af238a9",
    LABEL_FILES["a"]: "81e61a1d5eff67b048d8ae3fd8b5a6bcc7259c7e05a2ddfd1ca62d77f3e48626",
    LABEL_FILES["b"]: "aba4e0734de45c741020cae84f4496c29bc78efcf3f89aecd358baf2a22dda6f",
    LABEL_FILES["c"]: "8a25b14823b451ebd3565c3a04f2a51c70394f8a35cac2a8748fee76f2186d7c",
}


def read_split(split: str, data_dir: str | Path | None = None) -> list[dict[str, Any]]:
    """Rows of `id`, `text` and `subtask_a`, `_b`, `_c` (a label or None), in file order."""
    if split not in SPLIT_FILES:
        raise OlidError(f"OLID has no split {split!r}. Choose train or test.")
    paths = {name: release_file(name, data_dir) for name in SPLIT_FILES[split]}
    if split == "train":
        return [_row(*fields) for fields in _read(paths[TRAIN_FILE], "\t")[1:]]

    labels = [dict(_read(paths[name], ",")) for name in LABEL_FILES.values()]
    return [
        _row(tweet_id, text, *(by_id.get(tweet_id, "NULL") for by_id in labels))
        for tweet_id, text in _read(paths[TEST_FILE], "\t")[1:]
    ]


def release_file(name: str, data_dir: str | Path | None = None) -> Path:
    """A checked file of the release: from `data_dir`, else `OLID_DATA_DIR`, else downloaded."""
    url = f"{RELEASE_URL}/{name}"
    folder = local_copy(data_dir)
    if folder is None:
        way_out = "Or name a folder that holds OLID v1.0 in OLID_DATA_DIR or data_dir=."
        return fetch(url, SHA256[name], way_out)

    path = folder / name
    setting = "data_dir" if data_dir else "OLID_DATA_DIR"
    check_sha256(path, SHA256[name], f"Get it from {url}, or unset {setting} to download it.")
    return path


def local_copy(data_dir: str | Path | None = None) -> Path | None:
    folder = data_dir or os.environ.get("OLID_DATA_DIR")
    return Path(folder).expanduser() if folder else None


def _read(path: Path, delimiter: str) -> list[list[str]]:
    # The TSV files use CSV quoting. Splitting on tabs gives as many rows, but corrupts 1,057 texts.
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


def _row(tweet_id: str, text: str, *labels: str) -> dict[str, Any]:
    row: dict[str, Any] = {"id": tweet_id, "text": text}
    for level, label in zip(LEVELS, labels, strict=True):
        row[f"subtask_{level}"] = None if label == "NULL" else label
    return row
