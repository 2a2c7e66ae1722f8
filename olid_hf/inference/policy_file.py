"""Checks, reads and writes a policy's settings. Import it late: pydantic is slow to load."""

import json
import re
import reprlib
import tomllib
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, StrictBool, StrictStr, ValidationError

from olid_hf.errors import OlidError
from olid_hf.heads import CATEGORIES, MEANINGS

Probability = Annotated[float, Field(ge=0, le=1, strict=True)]
Words = tuple[StrictStr, ...]
_MAX_BYTES = 20_000_000


class _Thresholds(BaseModel, extra="forbid"):
    review: Probability | None = None
    remove: Probability | None = None


class _Settings(BaseModel, extra="forbid"):
    offensive: _Thresholds = _Thresholds()
    categories: dict[str, _Thresholds] = {}
    tolerate: Words = ()
    allow: Words = ()
    review: Words = ()
    block: Words = ()
    skip_quotes: StrictBool = False
    skip_code: StrictBool = False
    review_other_languages: StrictBool = True
    remove_needs_target: StrictBool = False


def checked_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    """Every setting as a plain value, or an error that names the first mistake."""
    try:
        settings = _Settings.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        place = [key for key in first["loc"] if isinstance(key, str)]
        is_in_list = len(place) < len(first["loc"])
        raise OlidError(_mistake(place, [] if is_in_list else first["input"])) from None

    tables = {f"categories.{name}": own for name, own in settings.categories.items()}
    for table, own in {"offensive": settings.offensive, **tables}.items():
        if own.review is not None and own.remove is not None and own.review > own.remove:
            raise OlidError(
                f"{table}.review is above {table}.remove, so it would never apply. "
                "Lower it, or leave it out."
            )
    lists = {x: {*map(str.casefold, getattr(settings, x))} for x in ("allow", "review", "block")}
    for one, other in combinations(lists, 2):
        if both := lists[one] & lists[other]:
            raise OlidError(f"{min(both)!r} is in both {one} and {other}. Take it out of one.")
    return settings.model_dump()


def _mistake(place: list[str], value: Any) -> str:
    """The message for a value that failed validation. `place` is the path of keys to it."""
    *tables, key = place or [""]
    table, shown = ".".join(tables), reprlib.repr(value)
    holds_thresholds = tables == ["offensive"] or len(tables) == 2
    is_threshold = key == "remove" or (key == "review" and isinstance(value, int | float))
    is_setting = key in _Settings.model_fields and not isinstance(value, dict)

    if is_threshold and not holds_thresholds:
        advice = " For words that remove a post, use block." if isinstance(value, list) else ""
        return f"{key} is a threshold. Put it under [offensive] or [categories.NAME].{advice}"
    if tables and is_setting and (key != "review" or isinstance(value, list)):
        return (
            f"{key} stands under [{table}], since a key belongs to the last table above it. "
            "Move it to the top of the file, before the first table."
        )
    if holds_thresholds and key in _Thresholds.model_fields:
        return f"{table}.{key} is a probability, from 0 to 1, not {shown}."
    if tables == ["categories"] or place == ["offensive"]:
        name = ".".join(place)
        return f"{name} must be a table, [{name}], with review or remove below it."
    if key in CATEGORIES.labels:
        return f"{key} is a category. Put its review and remove under [categories.{key}]."
    if holds_thresholds:
        return f"Unknown key {key!r} under [{table}]. Choose from: review, remove."
    if key not in _Settings.model_fields:
        return f"Unknown key {key!r}. Choose from: {', '.join(_Settings.model_fields)}."
    if key == "categories":
        return "categories must hold a table for each, such as [categories.threat]."
    if _Settings.model_fields[key].annotation is bool:
        return f"{key} must be true or false, not {shown}."
    return f'{key} must be a list of strings, such as ["one", "two"].'


_TEMPLATE = """\
# A policy for olid-hf. It gives each post an action: allow, review or remove.

# Words and phrases that the model does not get to read, such as a place or a game's terms.
# A post that would be removed but for them is reviewed. Lists match whole words, in any case.
allow = {allow}

# Words and phrases that send a post to review, unless its scores remove it.
review = {review}

# Words and phrases that remove a post, whatever its scores.
block = {block}

# Leave out quoted text: lines that start with >, and [quote] and <blockquote> elements.
# The review and block lists, and the rule for self-harm, still see all of a post.
skip_quotes = {skip_quotes}

# Leave out code: text between backticks or fences, and [code], <code> and <pre> elements.
skip_code = {skip_code}

# Send a post to review if a passage is in a language that the model does not read.
review_other_languages = {review_other_languages}

# Review, and do not remove, an offence that is aimed at nobody, such as a curse at the weather or
# a threat that its victim quotes. The thresholds for profanity and sexual content still remove.
# The one under [offensive] does not remove a post that has a tolerated category.
remove_needs_target = {remove_needs_target}

# The thresholds under [offensive] pass over a post that has these categories and no other.
# With ["profanity"], friendly swearing is judged by [categories.profanity] alone.
tolerate = {tolerate}

# Thresholds are probabilities, from 0 to 1. A post gets the sternest action whose threshold
# it reaches. A threshold that is left out never applies. A post that tells of self-harm is
# reviewed, and no other rule removes it.

# Level A: offensive in any way.
[offensive]
{offensive}
{categories}"""
_NO_CATEGORIES = """
# Each of the model's categories can have thresholds of its own:
# [categories.threat]
# review = 0.3
# remove = 0.8
"""


def read_settings(file: Path) -> dict[str, Any]:
    """The settings that a TOML file gives, checked, with no defaults added."""
    with file.open("rb") as stream:
        content = stream.read(_MAX_BYTES + 1)
    if len(content) > _MAX_BYTES:
        raise OlidError(f"It has over {_MAX_BYTES:,} bytes. Shorten its lists.")
    try:
        settings = tomllib.loads(content.decode("utf-8-sig"))
    except ValueError as error:
        raise OlidError(f"It is not a TOML file in UTF-8: {error}.") from None
    except RecursionError:
        raise OlidError("Its lists or tables are nested too deeply. Take them apart.") from None
    checked_settings(settings)
    return settings


def commented_toml(settings: Mapping[str, Any]) -> str:
    switches = ("skip_quotes", "skip_code", "review_other_languages", "remove_needs_target")
    categories = "".join(_category(name, own) for name, own in settings["categories"].items())
    return _TEMPLATE.format(
        **{key: _list(settings[key]) for key in ("allow", "review", "block", "tolerate")},
        **{key: json.dumps(settings[key]) for key in switches},
        offensive=_thresholds(settings["offensive"]),
        categories=categories or _NO_CATEGORIES,
    )


def _category(name: str, thresholds: Mapping[str, float | None]) -> str:
    comment = f"# {MEANINGS[name].capitalize()}.\n" if name in MEANINGS else ""
    key = name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _string(name)
    return f"\n{comment}[categories.{key}]\n{_thresholds(thresholds)}\n"


def _thresholds(thresholds: Mapping[str, float | None]) -> str:
    return "\n".join(
        f"# There is no {key} threshold." if value is None else f"{key} = {value}"
        for key, value in thresholds.items()
    )


def _list(items: Sequence[str]) -> str:
    if len(items) <= 3:
        return f"[{', '.join(map(_string, items))}]"
    return "[\n" + "".join(f"    {_string(item)},\n" for item in items) + "]"


def _string(text: str) -> str:
    # TOML's strings are JSON's, except that DEL too must be escaped.
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")
