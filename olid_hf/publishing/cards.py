"""A run's model card. Every figure comes from a record, and the wording is in `templates/`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCardData

from olid_hf.data.catalogue import CORPORA
from olid_hf.data.papers import CITATIONS, PAPERS
from olid_hf.errors import OlidError
from olid_hf.evaluation.audit import audit_tables
from olid_hf.evaluation.figures import reliability_curves, save_reliability
from olid_hf.evaluation.formatting import class_table, printable, write_page
from olid_hf.evaluation.records import LabelScores, Record, RunRecords, any_head, read_run
from olid_hf.evaluation.scores import Scores
from olid_hf.heads import KNOWN, MEANINGS, QUESTIONS, column_of
from olid_hf.inference.checkpoint import model_sha256
from olid_hf.publishing.rendering import TEMPLATES, duration, render
from olid_hf.saving import read_json

_SETTINGS = ("learning_rate", "batch_size", "dropout", "epochs")

_TERMS = "MIT covers the olid-hf code only. Each source that the model learned from has its terms."


def write_run_card(folder: Path) -> None:
    """Write a run's README.md from its records, and from its audit if that is of these weights."""
    run = read_run(folder.glob("record-*.json"))
    if not run:
        raise OlidError(f"{folder} has no record-*.json. Give the folder of a finished run.")
    audit = read_json(folder / "audit.json") if (folder / "audit.json").exists() else None
    if audit and audit["sha256"] != model_sha256(folder):
        audit = None
    save_reliability(run, folder)
    write_page(folder / "README.md", card_text(run, audit, folder))


def card_text(
    run: RunRecords,
    audit: dict[str, Any] | None,
    folder: Path,
    built_in: str | None = None,
    rated: dict[str, Any] | None = None,
) -> str:
    """A card that shows the pictures in `folder`.

    `built_in` is "default" or "fast", if either, and `rated` has its categories' scores on posts
    that people rated.
    """
    record = any_head(run)
    name = f"olid-hf {built_in} model" if built_in else record.recipe
    body = render(
        TEMPLATES / "card.md.jinja",
        name=name,
        built_in=built_in,
        rated=rated,
        changed_since=_changed_since(record, folder) if built_in else {},
        run=run,
        record=record,
        exclusive={head: one for head, one in run.items() if one.head.exclusive},
        independent={head: one for head, one in run.items() if not one.head.exclusive},
        has_spans=_has_spans(record),
        has_curves=bool(reliability_curves(run)),
        pictures={path.name for path in folder.glob("*.png")},
        audit=audit,
        audit_tables=audit_tables(audit) if audit else [],
        commands=dict.fromkeys(printable(one.command) for one in run.values()),
        trainings=_trainings(run),
        sources=_sources(run),
        class_table=lambda scores: class_table("", scores.model_dump()),
        papers=[paper for paper in PAPERS if paper in record.description],
        CITATIONS=CITATIONS,
        KNOWN=KNOWN,
        MEANINGS=MEANINGS,
        QUESTIONS=QUESTIONS,
    )
    return f"---\n{_metadata(name, run).to_yaml()}\n---\n\n{body}"


def _changed_since(record: Record, folder: Path) -> dict[str, tuple[Any, Any]]:
    """The recorded and the saved value of each setting that was changed after training."""
    recorded, saved = record.settings["config"], read_json(folder / "config.json")
    return {key: (value, saved[key]) for key, value in recorded.items() if saved[key] != value}


def _has_spans(record: Record) -> bool:
    """Whether the network can mark words, and learned from a corpus that marks them."""
    entries = filter(None, (CORPORA.get(corpus["name"]) for corpus in record.corpora))
    is_windowed = record.settings.get("architecture") in ("olid-windowed", "olid-reader")
    return is_windowed and any("spans" in entry.labels for entry in entries)


def _trainings(run: RunRecords) -> dict[tuple[str, ...], list[str]]:
    """The rows of the card's table of settings, each with the heads that were trained that way."""
    heads: dict[tuple[str, ...], list[str]] = {}
    for head, record in run.items():
        settings = record.settings
        if search := record.search:
            settings = settings | search[0] | {"patience": 0}
        shown = ["" if settings.get(key) is None else f"{settings[key]:g}" for key in _SETTINGS]
        if "rounds" in settings:
            shown[1] += " tokens"
        if settings.get("patience"):
            shown[-1] += " at most"
        facts = (*shown, str(record.seed), duration(record), record.hardware)
        heads.setdefault(facts, []).append(head)
    return heads


def _metadata(name: str, run: RunRecords) -> ModelCardData:
    record, credited = any_head(run), _sources(run)
    encoder = record.settings.get("encoder") or ""
    # Nothing is known of the language of a user's own file.
    languages = sorted(record.languages) if record.is_olid or record.is_pooled else []
    return ModelCardData(
        model_name=printable(name),
        language=languages[0] if len(languages) == 1 else languages or None,
        license="other" if credited else None,
        license_details=_TERMS if credited else None,
        sources=credited or None,
        library_name="transformers",
        pipeline_tag="text-classification",
        tags=["offensive-language", "content-moderation", "olid-hf"],
        # The Hub refuses a base model that is not a Hub id, such as a local folder.
        base_model=encoder if re.fullmatch(r"[\w.-]+/[\w.-]+", encoder) else None,
        eval_results=[result for one in run.values() for result in _eval_results(one)] or None,
    )


def _sources(run: RunRecords) -> list[dict[str, str]]:
    """The corpora and the other sources that the records credit."""
    found = {
        source["title"]: source
        for record in run.values()
        for source in (*record.corpora, *record.other_sources)
    }
    keys = ("title", "credit", "terms", "url", "use")
    return [{key: source[key] for key in keys if key in source} for source in found.values()]


def _eval_results(record: Record) -> Iterator[EvalResult]:
    held_out = "held-out" if record.is_pooled else "cross-validation"
    if record.is_scored_on_written_posts:
        held_out += " and model-written"
    for scores, split in ((record.cv, held_out), (record.test, "test")):
        if record.quick or not scores:
            continue
        on_olid = record.is_tested_on_olid if split == "test" else record.is_olid
        for kind, name, value in _metrics(scores):
            yield EvalResult(
                task_type="text-classification",
                dataset_type="olid_hf" if on_olid else "custom",
                dataset_name="OLID" if on_olid else printable(record.data.name),
                dataset_config=printable(column_of(record.head.name)),
                dataset_split=split,
                metric_type=kind,
                metric_name=name,
                metric_value=round(value, 4),
            )


def _metrics(scores: Scores | LabelScores) -> list[tuple[str, str, float]]:
    if isinstance(scores, Scores):
        return [("f1", "Macro-F1", scores.macro_f1), ("accuracy", "Accuracy", scores.accuracy)]
    return [
        ("roc_auc", f"ROC AUC, {printable(label)}", one["roc_auc"])
        for label, one in scores.per_label.items()
        if one["roc_auc"] is not None
    ]
