"""What people call their columns."""

import re
from collections.abc import Iterable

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


def numbered_columns(count: int) -> list[str]:
    """Names for the columns of a table that has no header."""
    return ["text"] if count == 1 else [f"column_{number}" for number in range(1, count + 1)]


def plain_name(column: str) -> str:
    return re.sub(r"[\s_-]", "", column).casefold()


def names_any(cells: Iterable[str], names: Iterable[str]) -> bool:
    return not set(map(plain_name, names)).isdisjoint(map(plain_name, cells))


def is_usual_for_text(column: str) -> bool:
    return names_any([column], TEXT_COLUMNS)
