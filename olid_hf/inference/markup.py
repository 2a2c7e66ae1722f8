"""Finds quotations and code in Markdown, BBCode and HTML. What is never closed is ordinary text."""

import re

from olid_hf.inference.spans import Span

_QUOTED_LINE = re.compile(r"^ {0,3}(?:>|&gt;).*", re.M)
_QUOTE_TAG = re.compile(r"\[(/?)quote\b[^\[\]]*\]|<(/?)blockquote\b[^<>]*>", re.I)
_CODE_TAG = re.compile(r"\[(/?)code\b[^\[\]]*\]|<(/?)(?:code|pre)\b[^<>]*>", re.I)
_FENCE = re.compile(r"```|^ {0,3}~~~", re.M)
_INLINE_CODE = re.compile(r"(?<!`)`[^`\n]+`(?!`)")


def quotations(text: str) -> list[Span]:
    return [line.span() for line in _QUOTED_LINE.finditer(text)] + _elements(_QUOTE_TAG, text)


def code(text: str) -> list[Span]:
    fences = _FENCE.finditer(text)
    fenced = [(first.start(), last.end()) for first, last in zip(fences, fences, strict=False)]
    inline = [match.span() for match in _INLINE_CODE.finditer(text)]
    return fenced + inline + _elements(_CODE_TAG, text)


def _elements(tags: re.Pattern[str], text: str) -> list[Span]:
    """From each opening tag to the one that closes it. They may nest."""
    spans, opened = [], []
    for tag in tags.finditer(text):
        if "/" not in tag.groups():
            opened.append(tag.start())
        elif opened:
            spans.append((opened.pop(), tag.end()))
    return spans
