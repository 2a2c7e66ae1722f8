"""Fields inside fields, named by a path such as `data.body` or `messages.0.content`."""

from collections.abc import Iterator
from typing import Any

_DEEPEST = 10


def nested_fields(value: Any, enter_lists: bool = True) -> Iterator[tuple[str, Any]]:
    """Everything inside an object, with its path. A list is shown by its first item."""

    def inside(outer: Any, path: str, depth: int) -> Iterator[tuple[str, Any]]:
        if enter_lists and isinstance(outer, list):
            outer = dict(enumerate(outer[:1]))
        if isinstance(outer, dict) and depth < _DEEPEST:
            for key, inner in outer.items():
                yield f"{path}{key}", inner
                yield from inside(inner, f"{path}{key}.", depth + 1)

    return inside(value, "", 0)


def value_at(fields: Any, path: str) -> Any:
    """None where the path leads nowhere. A key may itself hold dots."""
    if isinstance(fields, list):
        index, _, rest = path.partition(".")
        item = fields[int(index)] if index.isdecimal() and int(index) < len(fields) else None
        return value_at(item, rest) if rest else item
    if not isinstance(fields, dict):
        return None
    if path in fields:
        return fields[path]
    outer = next((key for key in fields if path.startswith(f"{key}.")), None)
    return None if outer is None else value_at(fields[outer], path[len(outer) + 1 :])
