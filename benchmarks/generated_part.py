"""The one generated part of a page that is otherwise written by hand."""

import re
from pathlib import Path

_PART = re.compile(r"(?<=<!-- generated -->\n).*(?=<!-- end -->)", re.S)


def with_generated(page: Path, part: str) -> str:
    """The page's text, with `part` between its two markers."""
    return _PART.sub(lambda _: part, page.read_text(encoding="utf-8"))
