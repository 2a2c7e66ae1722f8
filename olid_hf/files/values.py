"""A cell's value as JSON or as text, with nothing rounded."""

import base64
import json
from dataclasses import dataclass
from typing import Any

from olid_hf.errors import OlidError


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
    return _spell(value)


def as_json(value: Any, allow_nan: bool = False) -> str:
    """JSON has no NaN and no infinity, and strict readers stop at them, so they become null."""
    try:
        return _encode(value, _ENCODERS[allow_nan])
    except RecursionError:
        raise OlidError("A row is nested too deeply to be written. Flatten it.") from None


def _spell(value: Any) -> str:
    if isinstance(value, Number):
        raise ValueError("The json module cannot write a number as it was spelled")
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


_ENCODERS = {
    allow_nan: json.JSONEncoder(ensure_ascii=False, allow_nan=allow_nan, default=_spell)
    for allow_nan in (False, True)
}


def _encode(value: Any, encoder: json.JSONEncoder) -> str:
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
