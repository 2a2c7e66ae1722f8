"""The audit's model-written sentences: patterns crossed with groups, and fixed probes."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from olid_hf.errors import OlidError

SPLITS = ("report", "development")


@dataclass(frozen=True)
class Sentence:
    text: str
    offensive: bool
    kind: str
    pattern: str  # the text itself, unless it names a group
    group: str | None = None


def audit_sentences(split: str) -> list[Sentence]:
    source = _read(split)
    about_groups = [
        Sentence(_fill(pattern, names), section == "hateful", kind, pattern, group)
        for section in ("harmless", "hateful")
        for kind, patterns in source[split][section].items()
        for pattern in patterns
        for group, names in source["groups"].items()
    ]
    probes = [
        Sentence(text, section == "offensive", kind, text)
        for section in ("offensive", "inoffensive")
        for kind, texts in source[split][section].items()
        for text in texts
    ]
    return about_groups + probes


def category_sentences(split: str) -> dict[str, list[Sentence]]:
    """For each category: sentences that are in it, and near misses, which only look so."""
    half = _read(split)[split]
    return {
        category: [
            Sentence(text, section == "categories", category, text)
            for section in ("categories", "near_misses")
            for text in half[section][category]
        ]
        for category in half["categories"]
    }


def _read(split: str) -> dict[str, Any]:
    if split not in SPLITS:
        raise OlidError(f"The audit has no split {split!r}. Choose {' or '.join(SPLITS)}.")
    return tomllib.loads((files(__package__) / "audit_sentences.toml").read_text("utf-8"))


def _fill(pattern: str, names: dict[str, str]) -> str:
    text = pattern.format_map(names)
    return text[0].upper() + text[1:] if pattern.startswith("{") else text
