"""Fields inside fields, named by a path such as `data.body` or `messages.*.content`."""

from collections.abc import Iterator
from typing import Any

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
    """`default` where the path leads nowhere. A key may itself hold dots."""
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
        # A change of style may fall inside a word. Nothing else would split plain text there.
        is_plain = not isinstance(part, dict) or part.get("type", "text") == "text"
        if is_plain and was_plain and not (pieces[-1][-1].isspace() or text[0].isspace()):
            pieces.append(" ")
        pieces.append(text)
        was_plain = is_plain
    return "".join(pieces)
