"""The `datasets` builder behind `load_dataset("olid_hf", ...)`."""

from collections.abc import Iterator
from typing import Any

import datasets
import numpy as np

from olid_hf.data.catalogue import CORPORA, OFFENSEVAL, Entry
from olid_hf.data.papers import OLID_PAPER
from olid_hf.data.rows import Row, given_probabilities
from olid_hf.errors import OlidError
from olid_hf.heads import KNOWN, LABELS, LEAVES, LEVELS, OFFENCES, QUESTIONS

HIERARCHICAL = "hierarchical"
LEVEL_COLUMNS = {f"subtask_{level}": level for level in LEVELS}
OTHER_CORPORA = {name: entry for name, entry in CORPORA.items() if name not in OFFENSEVAL}
# These configs have only OLID's labels, so they can be published together under OLID's card.
OLID_CONFIGS = (*LEVEL_COLUMNS, HIERARCHICAL, *OFFENSEVAL)

# Raise this when the rows or features change, so that no cache outlives them.
VERSION = datasets.Version("1.1.0")

_SPAN = {
    "start": datasets.Value("int32"),
    "end": datasets.Value("int32"),
    "share": datasets.Value("float32"),
}


class OlidBuilder(datasets.GeneratorBasedBuilder):
    BUILDER_CONFIGS = [
        *(
            datasets.BuilderConfig(name, VERSION, description=QUESTIONS[level])
            for name, level in LEVEL_COLUMNS.items()
        ),
        datasets.BuilderConfig(HIERARCHICAL, VERSION, description="All three levels."),
        *(
            datasets.BuilderConfig(name, VERSION, description=f"{entry.title} ({entry.credit}).")
            for name, entry in (OFFENSEVAL | OTHER_CORPORA).items()
        ),
    ]
    DEFAULT_CONFIG_NAME = "subtask_a"

    @property
    def _entry(self) -> Entry:
        return CORPORA.get(self.config.name, CORPORA["olid"])

    @property
    def _label_column(self) -> str:
        return "subtask_a" if self.config.name in CORPORA else self.config.name

    def download_and_prepare(self, *args: Any, **kwargs: Any) -> None:
        # A prepared cache must not hide that a local copy has changed since.
        if self._entry.local_copy(self.config.data_dir):
            self._check_release()
        super().download_and_prepare(*args, **kwargs)

    def _info(self) -> datasets.DatasetInfo:
        entry, string = self._entry, datasets.Value("string")
        is_olid = entry.name == "olid"
        if self.config.data_files is not None:
            raise OlidError("OLID takes no data_files. Name the release's folder in data_dir=.")
        if self.config.data_dir and not is_olid:
            raise OlidError(
                "data_dir= is for OLID. Name other corpora's folder in OLID_CORPORA_DIR."
            )
        levels = {
            column: datasets.ClassLabel(names=list(LABELS[level]))
            for column, level in LEVEL_COLUMNS.items()
        }
        if self.config.name == HIERARCHICAL:
            labels = {**levels, "label": datasets.ClassLabel(names=list(LEAVES))}
        else:
            labels = {"label": levels[self._label_column]}
        features: dict[str, Any] = {"id": string, "text": string, **labels}
        if self.config.name in OTHER_CORPORA:
            features |= dict.fromkeys(_probability_columns(entry), datasets.Value("float32"))
            features |= {"spans": datasets.List(_SPAN)} if "spans" in entry.labels else {}
        return datasets.DatasetInfo(
            description=f"Posts labelled for offence by OLID's scheme. {self.config.description}"
            + " It is kept for reporting: train nothing on it." * entry.report_only,
            citation=OLID_PAPER.bibtex if is_olid else entry.credit,
            homepage="https://arxiv.org/abs/1902.09666" if is_olid else entry.url,
            license=entry.terms,
            features=datasets.Features(features),
        )

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        # Checked here because `datasets` hides the message of an error in `_generate_examples`.
        self._check_release()
        return [datasets.SplitGenerator(split, {"split": split}) for split in self._entry.splits]

    def _generate_examples(self, split: str) -> Iterator[tuple[int | str, dict[str, Any]]]:
        rows = self._entry.rows(split, self.config.data_dir)
        if self.config.name in OTHER_CORPORA:
            yield from enumerate(_soft_labelled_examples(self._entry, rows))
            return
        for row in rows:
            if self.config.name == HIERARCHICAL:
                leaf = next(row[column] for column in LEVEL_COLUMNS if row[column] in LEAVES)
                yield row["id"], {**row, "label": leaf}
            elif label := row[self._label_column]:
                yield row["id"], {"id": row["id"], "text": row["text"], "label": label}

    def _check_release(self) -> None:
        for split in self._entry.splits:
            self._entry.files(split, self.config.data_dir)


def _probability_columns(entry: Entry) -> dict[str, str]:
    """The label behind each column of probabilities."""
    labels = [label for label in ("OFF", *OFFENCES) if label in entry.labels]
    return {"offensive" if label == "OFF" else label: label for label in labels}


def _soft_labelled_examples(entry: Entry, rows: list[Row]) -> Iterator[dict[str, Any]]:
    """The rows with their probabilities and spans. Whatever the corpus leaves unknown is None."""
    columns = _probability_columns(entry)
    for row, probabilities in zip(rows, given_probabilities(rows, KNOWN), strict=True):
        example = {"id": row["id"], "text": row["text"], "label": row.get("subtask_a")}
        for column, label in columns.items():
            probability = probabilities[KNOWN.labels.index(label)]
            example[column] = None if np.isnan(probability) else probability
        if "spans" in entry.labels:
            spans = [dict(zip(_SPAN, span, strict=True)) for span in row.get("spans", ())]
            example["spans"] = spans if "spans" in row else None
        yield example
