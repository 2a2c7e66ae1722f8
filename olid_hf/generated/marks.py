"""Spans written into a text, so that they survive whatever is done to it."""

import re
from collections.abc import Iterable

# Private-use characters, which no disguise touches.
OPEN, CLOSE = "\ue000", "\ue001"
_MARK = re.compile(f"([{OPEN}{CLOSE}])")


def with_marks(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """`spans` are in order and do not overlap."""
    text, parts, position = _MARK.sub(" ", text), [], 0
    for start, end in spans:
        parts += [text[position:start], OPEN, text[start:end], CLOSE]
        position = end
    return "".join(parts) + text[position:]


def without_marks(marked: str) -> tuple[str, list[tuple[int, int]]]:
    text, spans, depth = "", [], 0
    for part in _MARK.split(marked):
        if part in (OPEN, CLOSE):
            depth += 1 if part == OPEN else -1
            continue
        if depth > 0 and part:
            spans.append((len(text), len(text) + len(part)))
        text += part
    return text, spans
