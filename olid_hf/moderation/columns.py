"""The columns that labelling adds to a row."""

from itertools import count
from typing import TYPE_CHECKING, Any

from olid_hf.errors import OlidError
from olid_hf.heads import LANGUAGE, LEVELS
from olid_hf.moderation.labelling import Labelled, Labelling

if TYPE_CHECKING:
    import pyarrow

PREFIX = "predicted_"
_NO_SPAN = (None, None)


class AddedColumns:
    """A `Prediction`'s fields: nested as they are for JSON, or `flat` for a table.

    If the input already uses one of the names, as a labelled file does, all get a prefix.
    """

    def __init__(self, labelling: Labelling, flat: bool) -> None:
        self._rows, self._flat = labelling.rows, flat
        heads = labelling.classifier.heads
        self._labels = [label for head in heads.exclusive for label in head.labels]
        self._categories = labelling.classifier.categories
        self._other_heads = [name for name in labelling.classifier.levels if name not in LEVELS]
        self._has_language = LANGUAGE in heads
        types = {f"subtask_{level}": "string" for level in LEVELS}
        if flat:
            types |= {f"score_{label}": "double" for label in self._labels}
            types |= {"span_start": "int64", "span_end": "int64"}
        else:
            types |= {"scores": "", "span": ""}
        types |= {"skipped": "string"} | ({"words": "words"} if labelling.explain else {})
        if flat:
            types |= {f"score_{label}": "double" for label in self._categories}
        elif self._categories:
            types["categories"] = ""
        types |= {"english": "bool"} if self._has_language else {}
        types |= dict.fromkeys(self._other_heads, "string")
        prefix = next(
            PREFIX * times
            for times in count()
            if not self._rows.find_column(*(PREFIX * times + name for name in types))
        )
        self._types = {prefix + name: kind for name, kind in types.items()}
        self.names = list(self._types)

    def arrow_fields(self) -> "list[pyarrow.Field]":
        import pyarrow

        word = {"text": "string", "start": "int64", "end": "int64", "weight": "double"}
        words = pyarrow.list_(pyarrow.struct(word))
        return [pyarrow.field(n, words if t == "words" else t) for n, t in self._types.items()]

    def record(self, row: Labelled) -> dict[str, Any]:
        """The row's own fields, then ours."""
        answer = row.prediction
        values: list[Any] = [answer.subtask_a, answer.subtask_b, answer.subtask_c]
        if self._flat:
            values += map(answer.scores.get, self._labels)
            values += answer.span or _NO_SPAN
        else:
            values += answer.scores, answer.span
        values.append(answer.skipped)
        if row.words is not None:
            values.append(
                [
                    {
                        "text": word.text.encode(errors="replace").decode(),
                        "start": word.start,
                        "end": word.end,
                        "weight": word.weight,
                    }
                    for word in row.words
                ]
            )
        if self._flat:
            values += map(answer.categories.get, self._categories)
        elif self._categories:
            values.append(answer.categories)
        values += [answer.english] * self._has_language
        values += map(answer.label, self._other_heads)

        record = row.fields.copy()
        record.update(zip(self.names, values, strict=True))
        if len(record) < len(row.fields) + len(values):
            key = next(name for name in self.names if name in row.fields)
            raise OlidError(
                f"{self._rows.place(row.line)}: the result would overwrite the key {key!r}. "
                f"Rename it, or put it in the first row too, so that ours start with {PREFIX!r}."
            )
        return record
