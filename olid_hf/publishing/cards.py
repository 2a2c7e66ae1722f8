"""Model cards for the Hub. Every figure in one comes from a record."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import EvalResult, ModelCard, ModelCardData

from olid_hf.errors import OlidError
from olid_hf.evaluation.audit import model_sha256
from olid_hf.evaluation.audit_tables import audit_tables
from olid_hf.evaluation.committed import Record, has_every_fold, is_olid
from olid_hf.evaluation.tables import class_table, printable
from olid_hf.files import read_json, staged
from olid_hf.publishing import cells
from olid_hf.publishing.markdown import (
    blocks,
    bullets,
    escape,
    listing,
    section,
    table,
    titled_table,
)
from olid_hf.tasks import LABELS, QUESTIONS

PLACEHOLDER = '"path/to/checkpoint"'
_OLID = "[OLID](https://arxiv.org/abs/1902.09666) (Zampieri et al., 2019)"
_MEANINGS = {
    "NOT": "not offensive",
    "OFF": "offensive",
    "TIN": "targeted",
    "UNT": "untargeted",
    "IND": "a person",
    "GRP": "a group",
    "OTH": "something else",
}
_PIPELINE = f"""```python
from transformers import pipeline

import olid_hf  # registers the model's classes

classify = pipeline("text-classification", model={PLACEHOLDER})
print(classify("What a lovely day"))
```"""
_CLASSIFIER = """```python
import olid_hf

print(olid_hf.Classifier().predict(["What a lovely day"]))
```"""
_RUN_USE = (
    f"Give the model's folder or Hub id.\n\n{_PIPELINE}\n\n"
    "A copy that `olid-hf push` uploaded also loads without `olid_hf`, given "
    "`trust_remote_code=True`."
)
BUILT_IN_USE = (
    f"It ships in the `olid-hf` package, and runs offline without torch.\n\n{_CLASSIFIER}\n\n"
    "It is an ordinary transformers checkpoint too. A pipeline shows level A.\n\n"
    + _PIPELINE.replace(PLACEHOLDER, "olid_hf.DEFAULT_MODEL")
)
RECIPE_USE = (
    "The weights are not published. Train them as shown under Training, then give the run's "
    f"folder.\n\n{_PIPELINE}"
)


@dataclass(frozen=True)
class Card:
    name: str
    records: dict[str, Record]  # by level
    use: str
    audit: Record | None = None
    pictures: Collection[str] = ()  # those that stand beside the card

    def text(self) -> str:
        first = self._first
        body = blocks(
            f"# {escape(self.name)}",
            f"{escape(first['description'])}. Trained with `olid-hf` on "
            f"{'OLID' if is_olid(first) else escape(first['data']['name'])}.",
            self._labels(),
            section("## Use", self.use),
            section("## Intended use", _INTENDED_USE),
            section("## Limits", bullets(self._limits())),
            section("## Results", self._results()),
            section("## Audit", self._audit()),
            section("## Training", self._training()),
            section("## Data and credit", bullets(self._credits())),
        )
        return str(ModelCard(f"---\n{self._metadata().to_yaml()}\n---\n\n{body}\n"))

    @property
    def _first(self) -> Record:
        return self.records[min(self.records)]

    def _metadata(self) -> ModelCardData:
        first = self._first
        results = [
            EvalResult(
                task_type="text-classification",
                dataset_type="olid_hf" if is_olid(record) else "custom",
                dataset_name=printable(record["data"]["name"]),
                dataset_config=f"subtask_{level}",
                dataset_split=split,
                metric_type=metric_type,
                metric_name=name,
                metric_value=round(record[part][key], 4),
            )
            for level, record in self.records.items()
            for part, split in (("cv", "cross-validation"), ("test", "test"))
            for metric_type, name, key in (
                ("f1", "Macro-F1", "macro_f1"),
                ("accuracy", "Accuracy", "accuracy"),
            )
            if record[part] and not record["quick"]
        ]
        encoder = first["settings"].get("encoder") or ""
        return ModelCardData(
            model_name=printable(self.name),
            language="en" if is_olid(first) else None,
            library_name="transformers" if self.use else None,
            pipeline_tag="text-classification",
            tags=["offensive-language", "content-moderation", "olid-hf"],
            # The Hub refuses a base model that is not one of its ids, as a local folder is not.
            base_model=encoder if re.fullmatch(r"[\w.-]+/[\w.-]+", encoder) else None,
            eval_results=results or None,
        )

    def _labels(self) -> str:
        rows = [
            [
                level.upper(),
                QUESTIONS[level],
                ", ".join(f"{x} ({_MEANINGS[x]})" for x in LABELS[level]),
            ]
            for level in self.records
        ]
        return table(["Level", "Question", "Labels"], rows)

    def _limits(self) -> list[str]:
        if is_olid(self._first):
            limits = [
                "English only. It learned from tweets, many of them on US politics, and other "
                "posts will score differently.",
                "OLID counts any profanity as offensive, friendly or not, so OFF does not mean "
                "hateful.",
            ]
        else:
            limits = ["Its labels mean what they meant in its training file, for posts like those."]
        return [
            *limits,
            "It reads one post, without the conversation: quotation, irony and reclaimed slurs "
            "can mislead it.",
            "Level B applies only to offensive posts, and level C only to targeted ones."
            if set(self.records) != {"a"}
            else "",
            "It may flag a post merely for naming a group, or miss a disguised insult. "
            "`olid-hf audit` measures both."
            if "a" in self.records and not self.audit
            else "",
        ]

    def _results(self) -> str:
        if self._first["quick"]:
            return "This was a quick run, to try the plumbing. Its scores mean nothing."
        header = [
            "Level",
            "Held-out macro-F1",
            "Held-out accuracy",
            "Test macro-F1",
            "Test accuracy",
        ]
        rows = [
            [
                level.upper(),
                *(
                    cell(r[part])
                    for part in ("cv", "test")
                    for cell in (cells.macro_f1, cells.accuracy)
                ),
            ]
            for level, r in self.records.items()
        ]
        method = (
            "Held-out figures score training posts by a fit that did not see them, over "
            f"{self._folds()}. Brackets hold 95% bootstrap intervals."
        )
        if set(self.records) != {"a"}:
            method += " Each level is scored with the levels above it given."
        if "teachers" in self._first:
            method += (
                " This model is a last fit on all the folds, and the test figures are its own."
            )
        return blocks(table(header, rows), method, *map(self._classes, self.records))

    def _folds(self) -> str:
        wording = {
            level.upper(): cells.folds(record) + ("" if has_every_fold(record) else " of five")
            for level, record in self.records.items()
        }
        if len(set(wording.values())) == 1:
            return min(wording.values())
        return listing(f"{folds} on {level}" for level, folds in wording.items())

    def _classes(self, level: str) -> str:
        record, picture = self.records[level], f"confusion-{level}.png"
        title = f"Level {level.upper()}, {'test set' if record['test'] else 'held-out posts'}"
        return blocks(
            titled_table(class_table(title, record["test"] or record["cv"])),
            f"![Confusion matrix]({picture})" if picture in self.pictures else "",
        )

    def _audit(self) -> str:
        if not self.audit:
            return ""
        return blocks(
            f"From `olid-hf audit --split {self.audit['split']}`: does the model flag people for "
            "who they are, and does it survive the ways that people type?",
            "![The audit as bars](audit.png)" if "audit.png" in self.pictures else "",
            *map(titled_table, audit_tables(self.audit)),
        )

    def _training(self) -> str:
        runs: dict[tuple[str, ...], list[str]] = {}
        for level, record in self.records.items():
            run = (
                str(record["seed"]),
                cells.duration(record),
                record["hardware"],
                record["command"],
            )
            runs.setdefault(run, []).append(level.upper())
        commands = "\n".join(dict.fromkeys(printable(run[-1]) for run in runs))
        rows = [[", ".join(levels), *run[:-1]] for run, levels in runs.items()]
        versions = ", ".join(f"{name} {number}" for name, number in self._first["versions"].items())
        return blocks(
            f"```sh\n{commands}\n```",
            _REPRODUCE_AFRESH if commands.startswith("olid-hf reproduce") else "",
            table(["Level", "Seed", "Time", "Hardware"], rows),
            f"Versions: {escape(versions)}.",
        )

    def _credits(self) -> list[str]:
        first = self._first
        settings, vectors = first["settings"], first["vectors"] or {}
        # A vote of several runs owes whatever its members do.
        members = settings.get("members", [settings])
        unlabelled = dict.fromkeys(name for one in members for name in one.get("unlabelled", []))
        words = vectors.get("words") or settings.get("vectors")
        data = f"{first['data']['rows']:,} labelled posts from {escape(first['data']['name'])}."
        if is_olid(first):
            data = (
                f"{_OLID}: English tweets, labelled by crowd workers. Its authors ask for a "
                "citation, and state no licence."
            )
        start = settings.get("start_from")
        if start == "olid_hf.DEFAULT_MODEL":
            start = f"the built-in model, which is English only and learned from {_OLID}"
        elif start:
            start = escape(start)
        sources = {
            "Adapted from": [start] if start else [],
            "Pretrained encoders:": [escape(name) for name in first["encoders"]],
            "Distilled from teachers built on": [escape(x) for x in first.get("teachers", [])],
            "Word vectors from": [escape(words)] if words else [],
            "Emoji vectors from": ["emoji2vec (Eisner et al., 2016)"]
            if vectors.get("emoji")
            else [],
            "Unlabelled text from": [escape(name) for name in unlabelled],
        }
        counterfactuals = (
            "Model-written, model-labelled sentences that name groups under both labels, so that "
            "naming a group does not decide the label."
            if any(one.get("counterfactuals") for one in members)
            else ""
        )
        named = [f"{what} {listing(names)}." for what, names in sources.items() if names]
        return [data, *named, counterfactuals]


_INTENDED_USE = (
    "Research, and sorting posts for a person to review. Do not let it sanction anyone by itself. "
    "Before you rely on it, score it on your own labelled posts with `olid-hf evaluate`."
)
_REPRODUCE_AFRESH = (
    "That skips a run whose record exists. To train afresh, add `--output` and a new folder; the "
    "run appears in its `runs/reproduce/`."
)


def write_run_card(folder: Path) -> None:
    """Write a run's README.md from its records, and from its audit if that is of these weights."""
    records = {path.stem[-1]: read_json(path) for path in sorted(folder.glob("record-[abc].json"))}
    if not records:
        raise OlidError(f"{folder} has no record-*.json. Give the folder of a finished run.")
    audit = read_json(folder / "audit.json") if (folder / "audit.json").exists() else None
    if audit and audit["sha256"] != model_sha256(folder):
        audit = None
    card = Card(records[min(records)]["recipe"], records, _RUN_USE, audit, pictures_in(folder))
    write_page(folder / "README.md", card.text())


def pictures_in(folder: Path) -> set[str]:
    return {path.name for path in folder.glob("*.png")}


def write_page(path: Path, text: str) -> None:
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
