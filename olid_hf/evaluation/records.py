"""The record of a finished run, one for each head, and our own systems' recorded predictions."""

from collections.abc import Iterable, Sequence
from json import JSONDecodeError
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from olid_hf.data.catalogue import CORPORA
from olid_hf.data.folds import FOLDS
from olid_hf.errors import OlidError
from olid_hf.evaluation.scores import Scores
from olid_hf.heads import KNOWN, LEVELS, NO_LABEL, OLID, Head
from olid_hf.saving import read_json, write_json

# 2 added `head` and `corpora`.
FORMAT_VERSION = 2
RECORDED = Path(__file__).with_name("recorded.json")


class RecordedScores(Scores):
    """An exclusive head's scores, with the class offsets unless a field says otherwise."""

    predictions: str  # a class id for each post
    macro_f1_without_offsets: float | None = None
    fold_macro_f1: list[float] = []
    by_language: dict[str, Scores] = {}


class LabelScores(BaseModel):
    """An independent head's scores: `score_label`'s, for each of its labels."""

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
    before_and_after: dict[str, dict[str, Any]] = {}

    cv: RecordedScores | LabelScores  # on the held-out folds
    test: RecordedScores | None

    @property
    def held_out(self) -> RecordedScores:
        """`cv`, for a head that is known to be exclusive."""
        assert isinstance(self.cv, RecordedScores)
        return self.cv

    @property
    def per_label(self) -> dict[str, dict[str, Any]]:
        return self.cv.per_label if isinstance(self.cv, LabelScores) else {}

    @property
    def is_student(self) -> bool:
        return self.teachers is not None

    @property
    def is_olid(self) -> bool:
        """Trained on OLID alone, in its five stratified folds."""
        return self.data.name == "OLID"

    @property
    def is_pooled(self) -> bool:
        """Trained on corpora taken by name, which are pooled and held out by tenths."""
        return self.data.name == ", ".join(corpus["name"] for corpus in self.corpora)

    @property
    def includes_olid(self) -> bool:
        return self.is_olid or (self.is_pooled and any(x["name"] == "olid" for x in self.corpora))

    @property
    def is_multilingual(self) -> bool:
        """Whether its test scores pool several languages, which `by_language` then parts."""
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
    """A record of any released format, in today's."""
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
    """The package's own heads come first. Of the rest, those that need no other head do."""

    def place(record: Record) -> tuple[int, bool, str]:
        name = record.head.name
        return (*KNOWN.names, name).index(name), bool(record.head.parent), name

    return {record.head.name: record for record in sorted(map(read_record, paths), key=place)}


def finished_records(folder: Path, heads: Sequence[str]) -> RunRecords:
    """A run's records, if all are there. They are written last, so the run is then complete."""
    paths = {head: folder / f"record-{head}.json" for head in heads}
    if not all(path.exists() for path in paths.values()):
        return {}
    return {head: read_record(path) for head, path in paths.items()}


def read_records(root: Path) -> SystemRecords:
    """The runs under `model_cards/`, less quick ones and any that OLID had no part in."""
    records = {}
    for folder in sorted(root.glob("model_cards/*/")):
        found = read_run(path for path in folder.glob("*.json") if path.stem in KNOWN.names)
        if run := {head: x for head, x in found.items() if not x.quick and x.includes_olid}:
            records[folder.name] = run
    return records


def any_head(run: RunRecords) -> Record:
    """One of a run's records, for the facts that they all share."""
    return next(iter(run.values()))


def predictions_of(records: SystemRecords) -> dict[str, Any]:
    """What `RECORDED` holds: by level and system, one digit for each post."""
    found: dict[str, Any] = {level: {} for level in LEVELS}
    for name, run in records.items():
        for level in (level for level in LEVELS if level in run):
            record = run[level]
            own: dict[str, Any] = {}
            if record.test and record.is_tested_on_olid:
                own["test"] = record.test.predictions
            if record.is_olid and record.fold_seed == 0:
                own |= {"fits": record.fits, "held_out": record.held_out.predictions}
            if own:
                found[level][name] = own
    return found


def whole_predictions(level: str, on_test: bool) -> dict[str, NDArray]:
    """Class ids from each system that answered all the test posts, or all the training posts."""
    part = "test" if on_test else "held_out"
    return {
        name: np.array(list(own[part]), dtype=int)
        for name, own in read_json(RECORDED)[level].items()
        if part in own and (on_test or own["fits"] == FOLDS)
    }


def held_out_predictions(level: str, folds: NDArray) -> dict[str, NDArray]:
    """Class ids for the training posts in these `folds`, with NO_LABEL where there was no fit."""
    found = {}
    for name, own in read_json(RECORDED)[level].items():
        if "held_out" in own:
            found[name] = np.full(len(folds), NO_LABEL)
            found[name][folds < own["fits"]] = np.array(list(own["held_out"]), dtype=int)
    return found
