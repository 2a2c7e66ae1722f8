"""JSON Lines, which streams, and JSON documents, which are read whole."""

import io
import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NoReturn

from olid_hf.errors import OlidError, Remedy
from olid_hf.tables import limits
from olid_hf.tables.headers import check_width, is_usual_for_text, plain_name
from olid_hf.tables.source import Source, text_lines
from olid_hf.tables.stream import NumberedRow, RowStream
from olid_hf.tables.values import EVERY_ITEM, JSON_DECODER, joined_text, nested_fields

logger = logging.getLogger(__name__)

_ROWS_FOR_COLUMNS = 1000
_ITEMS_FOR_CHOOSING_A_LIST = 20
_NOT_SPACE = re.compile(r"\S")
_INDEX = re.compile(r"(?<![^.])\d+(?![^.])")
_ONE_TO_A_LINE = (
    'Each line must be one whole JSON object, such as {"text": "a post"}. '
    "If the whole file is one array or object, end its name with .json."
)


def read_json_lines(source: Source, lines: Iterator[str] | None = None) -> RowStream:
    objects = _objects(source, lines or text_lines(source))
    return _rows(source, objects, "jsonl", source.live)


def read_json_document(source: Source) -> RowStream:
    """Read an array or an object that holds one. JSON Lines under the name .json are read too."""
    lines = text_lines(source)
    opening, filled = [], []
    for line in islice(lines, _ROWS_FOR_COLUMNS):
        opening.append(line)
        filled += [line] * bool(line.strip())
        if len(filled) == 2:
            break
    lines = chain(opening, lines)
    if len(filled) == 2 and _are_json_lines(*filled):
        return read_json_lines(source, lines)

    values = list(_values(source, _whole_text(source, lines)))
    within = ""
    if len(values) == 1 and isinstance(values[0], dict):
        within, values = _list_of_posts(values[0], source)
    items = chain.from_iterable(value if isinstance(value, list) else [value] for value in values)
    rows = _rows(source, _items(source, items), "json", live=False)
    rows.within = within
    return rows


def _rows(
    source: Source, objects: Iterator[NumberedRow], file_format: str, live: bool
) -> RowStream:
    first, most_size = [], source.size_read + limits.MOST_SIZE_GATHERED
    # A live stream must not wait for more rows.
    for row in islice(objects, 1 if live else _ROWS_FOR_COLUMNS):
        first.append(row)
        if source.size_read > most_size:
            break
    if not first:
        raise OlidError(
            f"{source.name} is empty{' but for bad rows' * bool(source.bad_rows.count)}."
        )
    sample = [fields for _, fields in first]
    keys = list(dict.fromkeys(chain(*sample)))
    check_width(len(keys), source.name)
    return RowStream(
        source.name, keys, chain(first, objects), file_format, live, source.bad_rows, sample
    )


def _objects(source: Source, lines: Iterator[str]) -> Iterator[NumberedRow]:
    for number, line in enumerate(lines, source.skip_rows + 1):
        if not line.strip():
            continue
        if _has_more_values(line, limits.MOST_VALUES_IN_A_ROW):
            source.bad_rows.report(
                f"{source.name}, line {number}: over {limits.MOST_VALUES_IN_A_ROW:,} values, "
                f"which is the limit for a row. {_ONE_TO_A_LINE}"
            )
            continue
        try:
            fields = JSON_DECODER.decode(line)
        except (ValueError, RecursionError) as error:
            fault = f"broken JSON ({getattr(error, 'msg', error)})"
        else:
            if isinstance(fields, dict):
                yield number, fields
                continue
            fault = "not a JSON object"
        source.bad_rows.report(f"{source.name}, line {number}: {fault}. {_ONE_TO_A_LINE}")


def _are_json_lines(first: str, second: str) -> bool:
    """Whether either of the first two lines is a whole object. The other may be a bad row."""
    if not first.startswith("{") or first.rstrip().endswith(("[", ":")):
        return False
    for line in (first, second):
        if _has_more_values(line, limits.MOST_VALUES_IN_A_ROW):
            continue
        with suppress(ValueError, RecursionError):
            return isinstance(JSON_DECODER.decode(line), dict)
    return False


def _has_more_values(text: str, most: int) -> bool:
    """Whether the text has over `most` values, estimated since parsing could fill the memory."""
    return len(text) > most and sum(map(text.count, ",[{")) > most


def _whole_text(source: Source, lines: Iterator[str]) -> str:
    def refuse(limit: str) -> NoReturn:
        raise OlidError(
            f"{source.name} has over {limit}, the limit for a JSON document. "
            "Save it as JSON Lines (.jsonl), which may be of any size."
        )

    buffer, size = io.StringIO(newline=""), 0
    for line in lines:
        size += buffer.write(line)
        if size > limits.MOST_CHARACTERS:
            refuse(f"{limits.MOST_CHARACTERS:,} characters")
    if _has_more_values(text := buffer.getvalue(), limits.MOST_VALUES_IN_A_DOCUMENT):
        refuse(f"{limits.MOST_VALUES_IN_A_DOCUMENT:,} values")
    return text


def _values(source: Source, text: str) -> Iterator[Any]:
    """The document's top-level values. `jq` and paged downloads write several in a row."""
    end = 0
    while start := _NOT_SPACE.search(text, end):
        try:
            value, end = JSON_DECODER.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            line = source.skip_rows + getattr(error, "lineno", 1)
            raise OlidError(
                f"{source.name}, line {line}: broken JSON ({getattr(error, 'msg', error)}). "
                "Correct it, or export it again."
            ) from None
        yield value


def _list_of_posts(document: dict[str, Any], source: Source) -> tuple[str, list[Any]]:
    """The path and the items of the list that holds the posts; or else the document as one row."""
    chosen = source.text_column
    fields = dict(nested_fields(document, enter_lists=False))
    lists = {path: value for path, value in fields.items() if isinstance(value, list) and value}
    with_posts = [path for path, items in lists.items() if _has_posts(items, path, chosen)]
    own_texts = (path for path, value in fields.items() if isinstance(value, str))
    if any(_is_text_field(path, chosen) for path in own_texts if chosen or "." not in path):
        if with_posts and not chosen:
            remedy = Remedy(
                f"To read its list {with_posts[0]!r}", "text_column", f"{with_posts[0]}.FIELD"
            )
            logger.warning(OlidError(f"{source.name} is read as one post.", remedy))
        return "", [document]
    paths = with_posts or [path for path, items in lists.items() if isinstance(items[0], dict)]
    if len(paths) > 1:
        raise OlidError(
            f"{source.name} holds several lists: {', '.join(map(repr, paths[:10]))}.",
            Remedy("To name a list and the field of its posts", "text_column", f"{paths[0]}.FIELD"),
        )
    if not paths:
        return "", [document]
    logger.warning("The rows of %s are the items of its list %r.", source.name, paths[0])
    return paths[0], [lists[paths[0]]]


def _has_posts(items: list[Any], path: str, chosen: str | None) -> bool:
    if isinstance(items[0], str):
        return not chosen and is_usual_for_text(path.rpartition(".")[2])
    fields = chain.from_iterable(map(nested_fields, items[:_ITEMS_FOR_CHOOSING_A_LIST]))
    names = {name for name, value in fields if isinstance(value, str) or joined_text(value)}
    return any(_is_text_field(x, chosen) or _is_text_field(f"{path}.{x}", chosen) for x in names)


def _is_text_field(path: str, chosen: str | None) -> bool:
    """Whether a field is the one that the user chose, or else has a usual name for posts."""
    if chosen:
        return plain_name(path) in map(plain_name, (chosen, _INDEX.sub(EVERY_ITEM, chosen)))
    return is_usual_for_text(path.rpartition(".")[2])


def _items(source: Source, items: Iterable[Any]) -> Iterator[NumberedRow]:
    for number, item in enumerate(items, 1):
        if isinstance(item, dict | str):
            yield number, item if isinstance(item, dict) else {"text": item}
        else:
            source.bad_rows.report(
                f"{source.name}, item {number}: {item!r:.60} is neither a post nor an object "
                'such as {"text": "a post"}. Remove it.'
            )
