"""What people call their columns."""

import re
from collections import Counter
from collections.abc import Iterable

from olid_hf.errors import OlidError
from olid_hf.files import limits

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
NO_HEADER_ADVICE = "If its first row is data and not the columns' names, add --no-header."


def check_width(count: int, name: str) -> None:
    if count > limits.MOST_COLUMNS:
        raise OlidError(
            f"{name} has over {limits.MOST_COLUMNS:,} columns, which is the limit. "
            "Export it with a post to a row, and only the columns that you need."
        )


def distinct_columns(columns: list[str], name: str, advice: str = "") -> list[str]:
    check_width(len(columns), name)
    for column, count in Counter(columns).items():
        if count > 1:
            fault = f"{name} has {count} columns named {column!r}. Give each a name of its own."
            raise OlidError(f"{fault} {advice}".rstrip())
    return columns


def header_columns(header: list[str], name: str) -> list[str]:
    """The names in a header row, less the empty cells that pad its end."""
    while header and not header[-1].strip():
        header.pop()
    return distinct_columns(header, name, NO_HEADER_ADVICE)


def numbered_columns(count: int, name: str) -> list[str]:
    """Names for the columns of a table that has no header."""
    check_width(count, name)
    return ["text"] if count == 1 else [f"column_{number}" for number in range(1, count + 1)]


def plain_name(column: str) -> str:
    return re.sub(r"[\s_-]", "", column).casefold()


def names_any(cells: Iterable[str], names: Iterable[str]) -> bool:
    return not set(map(plain_name, names)).isdisjoint(map(plain_name, cells))


def is_usual_for_text(column: str) -> bool:
    return names_any([column], TEXT_COLUMNS)
