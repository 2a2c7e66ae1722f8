"""The columns that labelling adds to a row."""

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any, NamedTuple

from olid_hf.errors import OlidError
from olid_hf.heads import LANGUAGE, LEVELS, column_of
from olid_hf.moderation.labelling import Labelled, Labelling

PREFIX = "predicted_"
_WORD = {"text": "string", "start": "int64", "end": "int64", "weight": "double"}


class _Column(NamedTuple):
    name: str
    kind: Any  # as `write_parquet` takes it, or None for a column that only JSON has
    read: Callable[[Labelled], Any]


class AddedColumns:
    """A `Prediction`'s fields: nested as they are for JSON, or `flat` for a table.

    If the input already uses one of the main names, as a labelled file does, all get a prefix.
    Any other name, such as `categories`, gets one only if it is itself taken.
    """

    def __init__(self, labelling: Labelling, flat: bool) -> None:
        self._rows = rows = labelling.rows
        main, further = list(_main(labelling, flat)), list(_further(labelling, flat))
        prefix = ""
        while rows.find_column(*(prefix + column.name for column in main)):
            prefix += PREFIX
        self.types: dict[str, Any] = {}
        for column in main + further:
            name = prefix + column.name
            while name in self.types or rows.find_column(name):
                name = PREFIX + name
            self.types[name] = column.kind
        self.names = list(self.types)
        self._readers = [column.read for column in main + further]

    def values(self, row: Labelled) -> dict[str, Any]:
        return {name: read(row) for name, read in zip(self.names, self._readers)}  # noqa: B905

    def record(self, row: Labelled) -> dict[str, Any]:
        """The row's own fields, then ours."""
        record = row.fields | self.values(row)
        if len(record) < len(row.fields) + len(self.names):
            key = next(name for name in self.names if name in row.fields)
            raise OlidError(
                f"{self._rows.place(row.line)}: the result would overwrite the key {key!r}. "
                f"Rename it, or put it in the first row too, so that ours start with {PREFIX!r}."
            )
        return record


def _main(labelling: Labelling, flat: bool) -> Iterator[_Column]:
    yield from (_field(column_of(level), "string") for level in LEVELS)
    if flat:
        heads = labelling.classifier.heads.exclusive
        yield from (_score(label) for head in heads for label in head.labels)
        yield _Column("span_start", "int64", lambda row: (x := row.prediction.span) and x[0])
        yield _Column("span_end", "int64", lambda row: (x := row.prediction.span) and x[1])
    else:
        yield from (_field("scores"), _field("span"))
    yield _field("skipped", "string")
    if labelling.explain:
        yield _Column("words", [_WORD], _words)


def _further(labelling: Labelling, flat: bool) -> Iterator[_Column]:
    classifier = labelling.classifier
    if flat:
        yield from map(_category, classifier.categories)
    elif classifier.categories:
        yield _field("categories")
    if LANGUAGE.labels[0] in classifier.heads.labels:
        yield _field("english", "bool")
    yield from (_label(head) for head in classifier.levels if head not in LEVELS)
    if labelling.spans:
        yield _Column("spans", [["int64"]], attrgetter("spans"))
    if labelling.censor:
        yield _Column("censored", "string", attrgetter("censored"))
    if classifier.policy:
        yield from (_field("action", "string"), _field("rule", "string"))


def _field(name: str, kind: str | None = None) -> _Column:
    return _Column(name, kind, attrgetter(f"prediction.{name}"))


def _score(label: str) -> _Column:
    return _Column(f"score_{label}", "double", lambda row: row.prediction.scores.get(label))


def _category(label: str) -> _Column:
    return _Column(f"score_{label}", "double", lambda row: row.prediction.categories.get(label))


def _label(head: str) -> _Column:
    return _Column(column_of(head), "string", lambda row: row.prediction.label(head))


def _words(row: Labelled) -> list[dict[str, Any]]:
    return [
        {
            "text": word.text.encode(errors="replace").decode(),
            "start": word.start,
            "end": word.end,
            "weight": word.weight,
        }
        for word in row.words or ()
    ]
