"""The usual names of columns, and telling a header row from a title above it or data below."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import chain

from olid_hf.errors import OlidError, Remedy
from olid_hf.tables import limits

logger = logging.getLogger(__name__)

SINGULAR_TEXT_COLUMNS = (
    *("text", "comment_text", "tweet_text", "full_text", "comment", "tweet"),
    *("body", "message", "content", "post", "sentence", "review", "text_original"),
)
# In order of choice. Plurals come last, since `comments` beside `body` is often a count.
TEXT_COLUMNS = (
    *SINGULAR_TEXT_COLUMNS,
    *("texts", "comments", "tweets", "bodies", "messages", "contents", "posts", "sentences"),
    "reviews",
)
ID_COLUMNS = ("id", "comment_id", "tweet_id", "post_id", "message_id")
LABEL_COLUMNS = ("label", "labels", "class", "offensive", "is_offensive", "toxic", "is_toxic")
MOST_TITLE_ROWS = 5
NO_HEADER = Remedy("If its first row is data and not the columns' names", "no_header", True)
SKIP_TITLE = Remedy("To pass over lines of title above the header", "skip_rows")


def check_width(count: int, name: str) -> None:
    if count > limits.MOST_COLUMNS:
        raise OlidError(
            f"{name} has over {limits.MOST_COLUMNS:,} columns, which is the limit. "
            "Export it with a post to a row, and only the columns that you need."
        )


def distinct_columns(columns: list[str], name: str, *remedies: Remedy) -> list[str]:
    check_width(len(columns), name)
    for column, count in Counter(columns).items():
        if count > 1:
            fault = f"{name} has {count} columns named {column!r}. Give each a name of its own."
            raise OlidError(fault, *remedies)
    return columns


def header_columns(header: list[str], name: str) -> list[str]:
    """The names in a header row, less the empty cells that pad its end."""
    while header and not header[-1].strip():
        header.pop()
    return distinct_columns(header, name, NO_HEADER)


def numbered_columns(count: int, name: str) -> list[str]:
    """Names for the columns of a table that has no header."""
    check_width(count, name)
    return ["text"] if count == 1 else [f"column_{number}" for number in range(1, count + 1)]


def plain_name(column: str) -> str:
    """A name without case or word breaks, so that "Comment Text" matches "comment_text"."""
    return re.sub(r"[\s_-]", "", column).casefold()


def names_any(cells: Iterable[str], names: Iterable[str]) -> bool:
    """Whether any of the cells is one of the names."""
    return not set(map(plain_name, names)).isdisjoint(map(plain_name, cells))


def is_usual_for_text(column: str) -> bool:
    return names_any([column], TEXT_COLUMNS)


def looks_like_a_header(cells: Sequence[str], names: Sequence[str] = TEXT_COLUMNS) -> bool:
    return len(cells) > 1 and names_any(cells, names)


def title_rows(
    opening: Sequence[Sequence[str]],
    text_column: str | None,
    is_padded: bool,
    place: Callable[[int], str],
) -> int:
    """Count the title rows above the header. Where in doubt, the first row is the header.

    Args:
        opening: The filled cells of each of the first rows.
        is_padded: The first row is as wide as a table, as a spreadsheet saves a title.
        place: Names the place in the file of a row of `opening`, for messages.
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
    if any(_may_be_header(cells, header) for cells in above):
        return 0
    is_one_column = all(len(cells) <= 1 for cells in above)
    is_set_apart = is_padded or not above[-1]
    if names_any(header, ID_COLUMNS + LABEL_COLUMNS) or (is_one_column and is_set_apart):
        logger.warning("%s names the columns, so the lines above it are skipped.", place(count))
        return count
    if is_one_column:
        raise OlidError(
            f"{place(count)} may name the columns, or be a post in the one column "
            f"{next(chain(*above))[:60]!r}. If it is a post, name that column `text`.",
            SKIP_TITLE,
        )
    return 0


def _may_be_header(cells: Sequence[str], below: Sequence[str]) -> bool:
    """Whether `cells` may be the header, and `below` a row that holds a word such as "comment"."""
    if len(cells) < 2 or _has_numbers(cells):
        return False
    if _has_numbers(below) or names_any(cells, ID_COLUMNS):
        return True
    return len(cells) >= min(len(below), 3) and not names_any(below, ID_COLUMNS)


def _has_numbers(cells: Sequence[str]) -> bool:
    return any(cell[0].isdigit() for cell in cells)
