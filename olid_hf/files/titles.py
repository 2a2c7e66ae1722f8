"""Telling the row that names a table's columns from a title above it, and from the data below."""

import logging
from collections.abc import Callable, Sequence
from itertools import chain

from olid_hf.files.column_names import (
    ID_COLUMNS,
    LABEL_COLUMNS,
    SINGULAR_TEXT_COLUMNS,
    TEXT_COLUMNS,
    names_any,
)
from olid_hf.files.source import UnclearHeader

logger = logging.getLogger(__name__)

MOST_TITLE_ROWS = 5


def looks_like_a_header(cells: Sequence[str], names: Sequence[str] = TEXT_COLUMNS) -> bool:
    return len(cells) > 1 and names_any(cells, names)


def title_rows(
    opening: Sequence[Sequence[str]],
    text_column: str | None,
    is_padded: bool,
    place: Callable[[int], str],
) -> int:
    """How many rows stand above one that plainly names the columns.

    Args:
        opening: The filled cells of each of the first rows.
        is_padded: The first row is as wide as a table, as a spreadsheet saves a title.
        place: Where a row of `opening` is in the file.
    """
    if text_column and looks_like_a_header(opening[0], [text_column]):
        return 0
    headers = (
        index
        for names in (SINGULAR_TEXT_COLUMNS, TEXT_COLUMNS)
        for index, cells in enumerate(opening)
        if looks_like_a_header(cells, names)
    )
    count = next(headers, 0)
    above, header = opening[:count], opening[count]
    if not any(above) or names_any(chain(*above), SINGULAR_TEXT_COLUMNS):
        return 0
    if any(_may_head(cells, header) for cells in above):
        return 0
    is_lone = all(len(cells) <= 1 for cells in above)
    is_set_apart = is_padded or not above[-1]
    if names_any(header, ID_COLUMNS + LABEL_COLUMNS) or (is_lone and is_set_apart):
        logger.warning("%s names the columns, so the lines above it are skipped.", place(count))
        return count
    if is_lone:
        raise UnclearHeader(
            f"{place(count)} may name the columns, or be a post in the one column "
            f"{next(chain(*above))[:60]!r}. Remove any title above the column names, or name "
            "that one column `text`."
        )
    return 0


def _may_head(cells: Sequence[str], below: Sequence[str]) -> bool:
    """Whether `cells` may be the header, and `below` a row that holds a word such as "comment"."""
    if len(cells) < 2 or _has_numbers(cells):
        return False
    if _has_numbers(below) or names_any(cells, ID_COLUMNS):
        return True
    return len(cells) >= min(len(below), 3) and not names_any(below, ID_COLUMNS)


def _has_numbers(cells: Sequence[str]) -> bool:
    return any(cell[0].isdigit() for cell in cells)
