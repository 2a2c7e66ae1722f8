"""Finds values among a row's nested fields, and writes them as text or JSON without rounding."""

import base64
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from olid_hf.errors import OlidError

EVERY_ITEM = "*"
_DEEPEST = 10
_ABSENT = object()


def nested_fields(value: Any, enter_lists: bool = True) -> Iterator[tuple[str, Any]]:
    """Everything inside an object, with its path. A list's first item stands for all of them."""

    def inside(outer: Any, path: str, depth: int) -> Iterator[tuple[str, Any]]:
        if enter_lists and isinstance(outer, list) and outer:
            outer = {EVERY_ITEM: outer[0]}
        if isinstance(outer, dict) and depth < _DEEPEST:
            for key, inner in outer.items():
                yield f"{path}{key}", inner
                yield from inside(inner, f"{path}{key}.", depth + 1)

    return inside(value, "", 0)


def value_at(fields: Any, path: str, default: Any = None) -> Any:
    """The value at a path such as `data.body`, or `default`. A key may itself hold dots."""
    if isinstance(fields, list):
        index, _, rest = path.partition(".")
        if index == EVERY_ITEM:
            return _in_every_item(fields, rest, default) if rest else fields
        if not (index.isdecimal() and int(index) < len(fields)):
            return default
        return value_at(fields[int(index)], rest, default) if rest else fields[int(index)]
    if not isinstance(fields, dict):
        return default
    if path in fields:
        return fields[path]
    outer = next((key for key in fields if path.startswith(f"{key}.")), None)
    return default if outer is None else value_at(fields[outer], path[len(outer) + 1 :], default)


def _in_every_item(items: list[Any], path: str, default: Any) -> Any:
    # A bare string among objects is text as well, and must not go unread.
    values = (item if isinstance(item, str) else value_at(item, path, _ABSENT) for item in items)
    found = [value for value in values if value is not _ABSENT]
    return found if found or not items else default


def joined_text(value: Any, depth: int = 0) -> str | None:
    """A string, or the text of a list of parts as chat exports write it. None for anything else."""
    if isinstance(value, str):
        return value
    if not isinstance(value, list) or depth == _DEEPEST:
        return None
    pieces: list[str] = []
    was_plain = False
    for part in value:
        inner = part.get("text") if isinstance(part, dict) else "" if part is None else part
        if (text := joined_text(inner, depth + 1)) is None:
            return None
        if not text:
            continue
        # Styled parts may split a word, so only two plain parts get a space between them.
        is_plain = not isinstance(part, dict) or part.get("type", "text") == "text"
        if is_plain and was_plain and not (pieces[-1][-1].isspace() or text[0].isspace()):
            pieces.append(" ")
        pieces.append(text)
        was_plain = is_plain
    return "".join(pieces)


@dataclass(frozen=True, repr=False, slots=True)
class Number:
    """A number in JSON that a float would round or spell another way."""

    spelling: str

    def __repr__(self) -> str:
        return self.spelling

    def __float__(self) -> float:
        return float(self.spelling)

    @property
    def fits_a_float(self) -> bool:
        digits = _digits(self.spelling)
        return digits in (_digits(repr(float(self))), _digits(f"{float(self):.17g}"))


def _digits(spelling: str) -> str:
    return spelling.lower().partition("e")[0].replace(".", "").strip("-0")


def _number(spelling: str) -> float | Number:
    value = float(spelling)
    return value if repr(value) == spelling else Number(spelling)


JSON_DECODER = json.JSONDecoder(parse_float=_number)


def as_text(value: Any) -> str:
    """A value for a cell that holds only text. A missing one is empty, and a nested one is JSON."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, dict | list | tuple | bool | Number):
        return as_json(value)
    return _as_string(value)


def as_json(value: Any, allow_nan: bool = False) -> str:
    """Encode a value. NaN and infinity, at which strict readers stop, become null by default."""
    try:
        return _encode(value, _ENCODERS[allow_nan])
    except RecursionError:
        raise OlidError("A row is nested too deeply to be written. Flatten it.") from None


def _as_string(value: Any) -> str:
    if isinstance(value, Number):
        raise ValueError("The json module cannot write a number as it was spelled")
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


_ENCODERS = {
    allow_nan: json.JSONEncoder(ensure_ascii=False, allow_nan=allow_nan, default=_as_string)
    for allow_nan in (False, True)
}


def _encode(value: Any, encoder: json.JSONEncoder) -> str:
    """The json module is fast but refuses a `Number` or a NaN, so those are written by hand."""
    try:
        return encoder.encode(value)
    except ValueError:
        pass
    if isinstance(value, dict):
        pairs = (f"{encoder.encode(str(k))}: {_encode(v, encoder)}" for k, v in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(_encode(item, encoder) for item in value)}]"
    return value.spelling if isinstance(value, Number) else "null"
