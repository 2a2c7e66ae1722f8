"""What a policy may hold. Pydantic is slow to import, so this loads only when a policy is made."""

import reprlib
from collections.abc import Mapping
from itertools import combinations
from typing import Annotated, Any

from pydantic import BaseModel, Field, StrictBool, StrictStr, ValidationError

from olid_hf.errors import OlidError
from olid_hf.heads import CATEGORIES

Probability = Annotated[float, Field(ge=0, le=1, strict=True)]
Words = tuple[StrictStr, ...]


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


def checked(given: Mapping[str, Any]) -> dict[str, Any]:
    """The given settings as plain values, or an error that names the first mistake."""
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
    return settings.model_dump(include=set(given))


def _mistake(place: list[str], value: Any) -> str:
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
