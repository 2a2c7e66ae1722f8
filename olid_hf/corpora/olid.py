"""OLID v1.0 (Zampieri et al., 2019), read from its pinned release."""

import csv
from collections.abc import Iterator
from pathlib import Path

from olid_hf.corpora.entry import Entry, Row
from olid_hf.heads import LEVELS, OLID, column_of


def _read(texts: Path, *label_files: Path) -> Iterator[Row]:
    """The training file holds its labels. The test set has a file of them for each level."""
    by_id = [dict(_table(path, ",")) for path in label_files]
    for tweet_id, text, *labels in _table(texts, "\t")[1:]:
        labels = labels or [level.get(tweet_id, "NULL") for level in by_id]
        yield {"id": tweet_id, "text": text} | {
            column_of(level): None if label == "NULL" else label
            for level, label in zip(LEVELS, labels, strict=True)
        }


def _table(path: Path, delimiter: str) -> list[list[str]]:
    # The TSV files use CSV quoting. Splitting on tabs gives as many rows, but corrupts 1,057 texts.
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


ENTRY = Entry(
    "olid",
    "OLID",
    credit="Zampieri et al., 2019",
    terms="None stated; its authors ask for a citation",
    repository="idontflow/OLID",
    commit="66fa62b22d57965986884d6b1491da2aed452f07",
    splits={
        "train": {
            "olid-training-v1.0.tsv": (
                "907e186e75876f1a77aeff72c97c988bdcd533493926567f7206da6f82f45ae9"
            )
        },
        # The test texts of levels B and C are among level A's, so their files are not needed.
        "test": {
            "testset-levela.tsv": (
                "6ba3269424e3373fc8bb9fc05c884a4545c7699c8a1386bbf5b282478af238a9"
            ),
            "labels-levela.csv": "81e61a1d5eff67b048d8ae3fd8b5a6bcc7259c7e05a2ddfd1ca62d77f3e48626",
            "labels-levelb.csv": "aba4e0734de45c741020cae84f4496c29bc78efcf3f89aecd358baf2a22dda6f",
            "labels-levelc.csv": "8a25b14823b451ebd3565c3a04f2a51c70394f8a35cac2a8748fee76f2186d7c",
        },
    },
    read=_read,
    labels=tuple(OLID.labels),
    mirror=True,
    folder_variable="OLID_DATA_DIR",
)


def read_split(split: str, data_dir: str | Path | None = None) -> list[Row]:
    """Rows of `id`, `text` and `subtask_a`, `_b`, `_c` (a label or None), in file order."""
    return ENTRY.rows(split, data_dir)
