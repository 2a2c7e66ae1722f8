"""The public corpora that commands take by name, as `corpora.toml` lists them."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from olid_hf.data import prose, readers
from olid_hf.data.downloads import check_sha256, fetch
from olid_hf.data.rows import Row
from olid_hf.errors import OlidError

FILE_HOST = "https://raw.githubusercontent.com"
_CATALOGUE = Path(__file__).with_name("corpora.toml")


@dataclass(frozen=True)
class Entry:
    """One corpus of the catalogue.

    Attributes:
        repository, commit: Where it is on GitHub.
        splits: For each split, the SHA-256 of each file by its path in the repository.
        reader: The function of `readers` or `prose` that takes one split's files, in that order.
        labels: The labels that it speaks to, for some posts or for all. "spans" counts as one.
        meaning: What its labels tell us, for the manual.
        mirror: Someone other than the authors keeps this copy.
        calm: It is prose that nobody rated, and nearly all harmless.
        report_only: Nothing may be trained on it or chosen by it.
        folder_variable: Names a folder of its own files, in place of `OLID_CORPORA_DIR`.
        kept_elsewhere: The repository and commit of any split that is not with the others.
    """

    name: str
    title: str
    credit: str
    terms: str
    repository: str
    commit: str
    splits: Mapping[str, Mapping[str, str]]
    reader: str
    labels: Sequence[str]
    meaning: str = ""
    language: str = "en"
    mirror: bool = False
    calm: bool = False
    report_only: bool = False
    folder_variable: str | None = None
    kept_elsewhere: Mapping[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def url(self) -> str:
        return f"https://github.com/{self.repository}/tree/{self.commit}"

    @property
    def credit_line(self) -> dict[str, Any]:
        """What a record keeps of a corpus that its model learned from."""
        return {
            key: getattr(self, key)
            for key in ("name", "title", "credit", "terms", "url", "language")
        }

    def rows(self, split: str, folder: str | Path | None = None) -> list[Row]:
        """A split as it was published. `folder` holds a copy of the repository."""
        read = getattr(prose if self.calm else readers, self.reader)
        return [
            row if "id" in row else {"id": f"{self.name}-{number}", **row}
            for number, row in enumerate(read(*self.files(split, folder)), 1)
        ]

    def files(self, split: str, folder: str | Path | None = None) -> list[Path]:
        """Checked copies, from a local folder if one is named, and otherwise downloaded."""
        if split not in self.splits:
            raise OlidError(
                f"{self.title} has no split {split!r}. Choose {' or '.join(self.splits)}."
            )
        source = replace(self, **self.kept_elsewhere.get(split, {}))
        return [source._file(path, sha256, folder) for path, sha256 in self.splits[split].items()]

    def local_copy(self, folder: str | Path | None = None) -> Path | None:
        if own := folder or os.environ.get(self.folder_variable or ""):
            return Path(own).expanduser()
        shared = None if self.folder_variable else os.environ.get("OLID_CORPORA_DIR")
        return Path(shared, self.repository).expanduser() if shared else None

    def _file(self, path: str, sha256: str, folder: str | Path | None) -> Path:
        url = f"{FILE_HOST}/{self.repository}/{self.commit}/{quote(path)}"
        variable = self.folder_variable or "OLID_CORPORA_DIR"
        local = self.local_copy(folder)
        if local is None:
            return fetch(url, sha256, f"Or name a folder with a copy of it in {variable}.")
        setting = "data_dir" if folder else variable
        check_sha256(local / path, sha256, f"Get it from {url}, or unset {setting} to download it.")
        return local / path


CORPORA = {
    name: Entry(name, **fields)
    for name, fields in tomllib.loads(_CATALOGUE.read_text(encoding="utf-8")).items()
}
# OffensEval 2020's sets, which ask OLID's level A in other languages.
OFFENSEVAL = {name: CORPORA[name] for name in ("arabic", "danish", "greek", "turkish")}
LANGUAGE_NAMES = {
    "en": "English",
    "es": "Spanish",
    "pt": "Portuguese",
    "fr": "French",
    "de": "German",
    "it": "Italian",
} | {entry.language: name.title() for name, entry in OFFENSEVAL.items()}


def find_corpus(name: str) -> Entry:
    if name.lower() not in CORPORA:
        raise OlidError(f"There is no corpus {name!r}. Choose from: {', '.join(CORPORA)}.")
    return CORPORA[name.lower()]


def read_olid(split: str, data_dir: str | Path | None = None) -> list[Row]:
    """Rows of `id`, `text` and `subtask_a`, `_b`, `_c` (a label or None), in file order."""
    return CORPORA["olid"].rows(split, data_dir)


def language_of(row: Row) -> str:
    """The language that a row names, or else its corpus's. A user's own rows count as English."""
    entry = CORPORA.get(row.get("corpus", ""))
    return row.get("language") or (entry.language if entry else "en")
