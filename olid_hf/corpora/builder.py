"""The `datasets` builder behind `load_dataset("olid_hf", ...)`."""

from collections.abc import Iterator
from typing import Any

import datasets

from olid_hf.corpora import offenseval, olid
from olid_hf.corpora.citations import OLID_PAPER
from olid_hf.corpora.entry import Entry
from olid_hf.errors import OlidError
from olid_hf.heads import LABELS, LEAVES, LEVELS, QUESTIONS

HIERARCHICAL = "hierarchical"
LEVEL_COLUMNS = {f"subtask_{level}": level for level in LEVELS}
LANGUAGES = {entry.name: entry for entry in offenseval.ENTRIES}

# Raise this when the rows or features change, so that no cache outlives them.
VERSION = datasets.Version("1.0.0")


class OlidBuilder(datasets.GeneratorBasedBuilder):
    BUILDER_CONFIGS = [
        *(
            datasets.BuilderConfig(name, VERSION, description=QUESTIONS[level])
            for name, level in LEVEL_COLUMNS.items()
        ),
        datasets.BuilderConfig(HIERARCHICAL, VERSION, description="All three levels."),
        *(
            datasets.BuilderConfig(name, VERSION, description=f"{entry.title} ({entry.credit}).")
            for name, entry in LANGUAGES.items()
        ),
    ]
    DEFAULT_CONFIG_NAME = "subtask_a"

    @property
    def _entry(self) -> Entry:
        return LANGUAGES.get(self.config.name, olid.ENTRY)

    @property
    def _label_column(self) -> str:
        return "subtask_a" if self.config.name in LANGUAGES else self.config.name

    def download_and_prepare(self, *args: Any, **kwargs: Any) -> None:
        # A prepared cache must not hide that a local copy has changed since.
        if self._entry.local_copy(self.config.data_dir):
            self._check_release()
        super().download_and_prepare(*args, **kwargs)

    def _info(self) -> datasets.DatasetInfo:
        if self.config.data_files is not None:
            raise OlidError("OLID takes no data_files. Name the release's folder in data_dir=.")
        levels = {
            column: datasets.ClassLabel(names=list(LABELS[level]))
            for column, level in LEVEL_COLUMNS.items()
        }
        if self.config.name in LANGUAGES and self.config.data_dir:
            raise OlidError(
                "data_dir= is for OLID. Name other corpora's folder in OLID_CORPORA_DIR."
            )
        if self.config.name == HIERARCHICAL:
            labels = {**levels, "label": datasets.ClassLabel(names=list(LEAVES))}
        else:
            labels = {"label": levels[self._label_column]}
        string = datasets.Value("string")
        return datasets.DatasetInfo(
            description=f"Posts labelled for offence by OLID's scheme. {self.config.description}",
            citation=OLID_PAPER.bibtex,
            homepage="https://arxiv.org/abs/1902.09666",
            features=datasets.Features({"id": string, "text": string, **labels}),
        )

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        # Checked here because `datasets` hides the message of an error in `_generate_examples`.
        self._check_release()
        return [datasets.SplitGenerator(split, {"split": split}) for split in self._entry.splits]

    def _generate_examples(self, split: str) -> Iterator[tuple[str, dict[str, Any]]]:
        for row in self._entry.rows(split, self.config.data_dir):
            if self.config.name == HIERARCHICAL:
                leaf = next(row[column] for column in LEVEL_COLUMNS if row[column] in LEAVES)
                yield row["id"], {**row, "label": leaf}
            elif label := row[self._label_column]:
                yield row["id"], {"id": row["id"], "text": row["text"], "label": label}

    def _check_release(self) -> None:
        for split in self._entry.splits:
            self._entry.files(split, self.config.data_dir)
