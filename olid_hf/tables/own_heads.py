"""The heads that a user defines, in a TOML file or with `--category`."""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path

from olid_hf.errors import OlidError
from olid_hf.heads import LEVELS, OLID, Head, Heads

# An exclusive head's name becomes a key of rows and a column of results, beside these.
_TAKEN = (
    *("id", "text", "probabilities", "spans", "corpus", "scores", "span", "skipped", "words"),
    *("categories", "english", "action", "rule"),
)


def read_heads(path: Path) -> Heads:
    try:
        entries = tomllib.loads(path.read_text("utf-8-sig"))["heads"]
        if not all(isinstance(entry["labels"], list) for entry in entries):
            raise TypeError("`labels` must be a list")
        if not all(isinstance(entry.get("exclusive", True), bool) for entry in entries):
            raise TypeError("`exclusive` must be true or false")
        heads = Heads.from_list(entries)
        for head in heads:
            _check(head, heads)
    except (KeyError, TypeError, ValueError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise OlidError(
            f"Cannot read the heads in {path}: {cause}. Give each a [[heads]] table with `name` "
            "and `labels`, and if need be `exclusive = false` or a `parent` label."
        ) from None
    return heads


def with_categories(heads: Iterable[Head], names: Iterable[str]) -> Heads:
    """Each category is a head of its own, so that a later fine-tuning can add another."""
    added = [Head(name, (name,), exclusive=False) for name in dict.fromkeys(names)]
    try:
        every = Heads([*heads, *added])
        for head in added:
            _check(head, every)
    except ValueError as error:
        raise OlidError(f"Cannot add that --category: {error}. Choose another name.") from None
    return every


def _check(head: Head, heads: Heads) -> None:
    if not isinstance(head.name, str) or not re.fullmatch(r"\w[\w-]*", head.name):
        raise ValueError(f"a name is made of letters, digits, _ and -, unlike {head.name!r}")
    if not all(isinstance(label, str) and label.strip() for label in head.labels):
        raise ValueError(f"the labels of {head.name!r} must be words in quotes")
    if len({label.upper() for label in heads.labels}) < len(heads.labels):
        raise ValueError("two labels differ only in case")
    if head.parent and head.parent not in heads.labels:
        raise ValueError(f"no head has the label {head.parent!r}")
    is_level = head.name in LEVELS and head.labels != OLID.named(head.name).labels
    if is_level or head.name == "spans" or (head.exclusive and head.name in _TAKEN):
        raise ValueError(f"the name {head.name!r} is taken")
