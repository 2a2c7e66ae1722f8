"""The records of a finished run, one for each head: their format, and how to read them."""

from collections.abc import Iterable, Sequence
from json import JSONDecodeError
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from olid_hf.data.catalogue import CORPORA
from olid_hf.data.folds import FOLDS
from olid_hf.errors import OlidError
from olid_hf.evaluation.scores import Scores
from olid_hf.heads import KNOWN, OLID, Head
from olid_hf.saving import read_json, write_json

# 2 added `head` and `corpora`.
FORMAT_VERSION = 2


class RecordedScores(Scores):
    """An exclusive head's scores, with the class offsets unless a field says otherwise."""

    predictions: str  # a class id for each post
    macro_f1_without_offsets: float | None = None
    fold_macro_f1: list[float] = []
    by_language: dict[str, Scores] = {}


class LabelScores(BaseModel):
    """An independent head's scores: the result of `score_label` for each of its labels."""

    per_label: dict[str, dict[str, Any]]


class TrainingData(BaseModel):
    name: str
    rows: int
    sha256: str


class Record(BaseModel, extra="allow"):
    """How one head of a run was trained, and what it scored. It is saved as `record-HEAD.json`."""

    format_version: int
    recipe: str
    description: str
    subtask: str
    head: Head
    seed: int
    fold_seed: int
    quick: bool
    fits: int
    settings: dict[str, Any]
    vectors: dict[str, Any] | None = None
    encoders: list[str] = []
    data: TrainingData
    corpora: list[dict[str, str]]
    versions: dict[str, str]
    hardware: str
    seconds: float
    command: str

    precision: str | None = None  # of the arithmetic in training
    last_epochs: list[int | None] = []  # the epoch that each fold's fit ended on
    final_fit: bool = False
    started_with_onnx: bool = False
    search: list[dict[str, int | float]] = []  # every setting that was tried, best first
    teachers: list[str] | None = None
    other_sources: list[dict[str, str]] = []
    calibration: dict[str, int | float] | None = None
    # A student's held-out ROC AUC and its teachers', in each further language that they read.
    roc_auc_by_language: dict[str, dict[str, float]] = {}
    languages_left_out: list[str] = []  # those of its corpora that it reads too badly to list
    before_and_after: dict[str, dict[str, Any]] = {}

    cv: RecordedScores | LabelScores  # on the held-out folds
    test: RecordedScores | None

    @property
    def held_out(self) -> RecordedScores:
        """The held-out scores, `cv`, of a head that is known to be exclusive."""
        assert isinstance(self.cv, RecordedScores)
        return self.cv

    @property
    def per_label(self) -> dict[str, dict[str, Any]]:
        return self.cv.per_label if isinstance(self.cv, LabelScores) else {}

    @property
    def is_scored_on_written_posts(self) -> bool:
        """Whether `per_label` counts model-written posts beside the held-out ones."""
        return bool(self.per_label and (self.calibration or {}).get("model_written_share"))

    @property
    def languages(self) -> list[str]:
        """Those of the corpora, in their order, that the model lists."""
        learned = dict.fromkeys(corpus["language"] for corpus in self.corpora)
        return [language for language in learned if language not in self.languages_left_out]

    @property
    def is_student(self) -> bool:
        return self.teachers is not None

    @property
    def is_olid(self) -> bool:
        """Whether the run trained on OLID alone, in its five stratified folds."""
        return self.data.name == "OLID"

    @property
    def is_pooled(self) -> bool:
        """Whether the run pooled corpora from the catalogue, holding out a tenth for each fold."""
        return self.data.name == ", ".join(corpus["name"] for corpus in self.corpora)

    @property
    def includes_olid(self) -> bool:
        return self.is_olid or (self.is_pooled and any(x["name"] == "olid" for x in self.corpora))

    @property
    def is_multilingual(self) -> bool:
        """Whether the test scores pool several languages. `by_language` then has each one's."""
        return bool(self.test and self.test.by_language)

    @property
    def is_tested_on_olid(self) -> bool:
        return self.includes_olid and not self.is_multilingual

    @property
    def has_every_fold(self) -> bool:
        return not self.is_pooled and self.fits == FOLDS

    def save(self, path: Path) -> None:
        write_json(path, self.model_dump(mode="json", exclude_unset=True))


RunRecords = dict[str, Record]  # by head
SystemRecords = dict[str, RunRecords]  # by system


def read_record(path: Path) -> Record:
    """Read a record of any released format, and migrate it to the current one."""
    try:
        saved = read_json(path)
        if saved["format_version"] > FORMAT_VERSION:
            raise OlidError(f"{path} is from a newer release. Upgrade olid-hf to read it.")
        if saved["format_version"] == 1:
            saved["head"] = OLID.named(saved["subtask"])
            saved["corpora"] = [CORPORA["olid"].credit_line] * (saved["data"]["name"] == "OLID")
        return Record(**{"fold_seed": saved["seed"]} | saved | {"format_version": FORMAT_VERSION})
    except (JSONDecodeError, KeyError, TypeError, ValidationError):
        raise OlidError(
            f"{path} is damaged. Delete it, then repeat the run's command to write it again."
        ) from None


def read_run(paths: Iterable[Path]) -> RunRecords:
    """Read a run's records, in order: the package's own heads, heads with no parent, the rest."""

    def order(record: Record) -> tuple[int, bool, str]:
        name = record.head.name
        return (*KNOWN.names, name).index(name), bool(record.head.parent), name

    return {record.head.name: record for record in sorted(map(read_record, paths), key=order)}


def finished_records(folder: Path, heads: Sequence[str]) -> RunRecords:
    """A run's records, if all are there. They are written last, so the run is then complete."""
    paths = {head: folder / f"record-{head}.json" for head in heads}
    if not all(path.exists() for path in paths.values()):
        return {}
    return {head: read_record(path) for head, path in paths.items()}


def read_records(root: Path) -> SystemRecords:
    """Read the runs under `model_cards/` that trained on OLID, except for quick ones."""
    records = {}
    for folder in sorted(root.glob("model_cards/*/")):
        found = read_run(path for path in folder.glob("*.json") if path.stem in KNOWN.names)
        if run := {head: x for head, x in found.items() if not x.quick and x.includes_olid}:
            records[folder.name] = run
    return records


def any_head(run: RunRecords) -> Record:
    """One of a run's records, for the facts that they all share."""
    return next(iter(run.values()))
