"""A policy's settings, to and from a TOML file that explains itself."""

import json
import re
import tomllib
from collections.abc import Mapping, Sequence
from typing import Any

from olid_hf.errors import OlidError
from olid_hf.heads import MEANINGS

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
skip_quotes = {skip_quotes}

# Leave out code: text between backticks or fences, and [code], <code> and <pre> elements.
skip_code = {skip_code}

# Send a post that does not seem to be English to review, since its scores mean little.
review_other_languages = {review_other_languages}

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


def read_settings(content: bytes) -> dict[str, Any]:
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except ValueError as error:
        raise OlidError(f"It is not a TOML file in UTF-8: {error}.") from None
    except RecursionError:
        raise OlidError("Its lists or tables are nested too deeply. Take them apart.") from None


def commented_toml(settings: Mapping[str, Any]) -> str:
    switches = ("skip_quotes", "skip_code", "review_other_languages")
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
