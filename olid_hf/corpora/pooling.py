"""Several corpora as one, in which a text that repeats stays on one side of every split."""

import hashlib
import re
from collections.abc import Iterable, Sequence

from olid_hf.corpora.catalogue import CORPORA, find_corpus
from olid_hf.corpora.entry import Row
from olid_hf.errors import OlidError

_IGNORED = re.compile(r"@\w+|\burl\b|https?://\S+|[\s!-/:-@\[-`{-~’]+")


def text_hash(text: str) -> int:
    """Equal for texts that differ only in case, spacing, punctuation, handles and links."""
    key = _IGNORED.sub("", text.lower()) or text
    digest = hashlib.blake2b(key.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest) >> 1


def training_rows(names: Sequence[str]) -> list[Row]:
    """The corpora's distinct training posts, each with its `corpus`. No test set has any."""
    entries = list({entry.name: entry for entry in map(find_corpus, names)}.values())
    for entry in entries:
        if entry.report_only:
            raise OlidError(
                f"{entry.name} is kept for reporting, so nothing may be trained on it. "
                f"Leave it out, and score on it with: olid-hf evaluate --corpus {entry.name}"
            )
    tested = hashes_of_test_sets({entry.language for entry in entries})
    return [
        row | {"corpus": entry.name}
        for entry in entries
        for row in _distinct(entry.rows("train"), tested)
    ]


def hashes_of_test_sets(languages: Iterable[str] = ("en",)) -> set[int]:
    entries = [e for e in CORPORA.values() if "test" in e.splits and e.language in languages]
    return {text_hash(row["text"]) for entry in entries for row in entry.rows("test")}


def _distinct(rows: list[Row], tested: set[int]) -> list[Row]:
    first = {row["text"]: row for row in reversed(rows)}
    kept = (row for row in rows if first[row["text"]] is row and row["text"].strip())
    return [row for row in kept if text_hash(row["text"]) not in tested]
