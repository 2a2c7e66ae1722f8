"""What people call their columns."""

import re

TEXT_COLUMNS = (
    *("text", "comment_text", "tweet_text", "full_text", "comment", "tweet"),
    *("body", "message", "content", "post", "sentence", "review"),
)
ID_COLUMNS = ("id", "comment_id", "tweet_id", "post_id", "message_id")
LABEL_COLUMNS = ("label", "labels", "class", "offensive", "is_offensive", "toxic", "is_toxic")


def plain_name(column: str) -> str:
    return re.sub(r"[\s_-]", "", column).casefold()


def is_usual_for_text(column: str) -> bool:
    return plain_name(column) in map(plain_name, TEXT_COLUMNS)


def filled_cells(line: str) -> list[str]:
    """A rough split, for a line whose separator is not known yet."""
    fields = re.findall(r' *"[^"]*"|[^,;\t|]+', line)
    return [cell for field in fields if (cell := field.strip().strip('"'))]


def looks_like_a_header(line: str) -> bool:
    cells = filled_cells(line)
    return len(cells) > 1 and any(map(is_usual_for_text, cells))


def names_ids_or_labels(line: str) -> bool:
    usual = set(map(plain_name, ID_COLUMNS + LABEL_COLUMNS))
    return not usual.isdisjoint(map(plain_name, filled_cells(line)))
