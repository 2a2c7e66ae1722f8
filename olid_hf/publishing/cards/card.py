"""A card from a run's records. Its wording is in `templates/card/`."""

from pathlib import Path
from typing import Literal

from olid_hf.corpora.catalogue import CORPORA
from olid_hf.errors import OlidError
from olid_hf.evaluation import published
from olid_hf.evaluation.audit import model_sha256
from olid_hf.evaluation.audit_tables import audit_tables
from olid_hf.evaluation.saved_records import Record, Run, any_head, includes_olid, read_run
from olid_hf.evaluation.text_table import class_table, printable
from olid_hf.heads import KNOWN, MEANINGS, QUESTIONS
from olid_hf.publishing import formats
from olid_hf.publishing.cards.metadata import metadata, sources
from olid_hf.publishing.cards.reliability import curves, save_reliability
from olid_hf.publishing.markdown import write_page
from olid_hf.publishing.rendering import TEMPLATES, render
from olid_hf.saving import read_json

# Where a card's reader finds the weights. With None, the run was scored and left no checkpoint.
Weights = Literal["beside the card", "built in", "unpublished"] | None

_SETTINGS = ("learning_rate", "batch_size", "dropout", "epochs")


def write_run_card(folder: Path) -> None:
    """Write a run's README.md from its records, and from its audit if that is of these weights."""
    run = read_run(folder.glob("record-*.json"))
    if not run:
        raise OlidError(f"{folder} has no record-*.json. Give the folder of a finished run.")
    audit = read_json(folder / "audit.json") if (folder / "audit.json").exists() else None
    if audit and audit["sha256"] != model_sha256(folder):
        audit = None
    save_reliability(run, folder)
    write_page(folder / "README.md", card_text(run, "beside the card", audit, folder))


def card_text(run: Run, weights: Weights, audit: Record | None, folder: Path) -> str:
    """The pictures in `folder` are shown."""
    record = any_head(run)
    built_in = folder.name.removesuffix("_model") if weights == "built in" else None
    name = f"olid-hf {built_in} model" if built_in else record["recipe"]
    body = render(
        TEMPLATES / "card.md.jinja",
        name=name,
        weights=weights,
        built_in=built_in,
        run=run,
        record=record,
        exclusive={head: one for head, one in run.items() if one["head"]["exclusive"]},
        independent={head: one for head, one in run.items() if not one["head"]["exclusive"]},
        on_olid=includes_olid(record),
        has_spans=_has_spans(record),
        has_curves=bool(curves(run)),
        pictures={path.name for path in folder.glob("*.png")},
        audit=audit,
        audit_tables=audit_tables(audit) if audit else [],
        commands=dict.fromkeys(printable(one["command"]) for one in run.values()),
        trainings=_trainings(run),
        sources=sources(run),
        class_table=class_table,
        published=published,
        KNOWN=KNOWN,
        MEANINGS=MEANINGS,
        QUESTIONS=QUESTIONS,
    )
    return f"---\n{metadata(name, run, bool(weights)).to_yaml()}\n---\n\n{body}"


def _has_spans(record: Record) -> bool:
    """Only these networks mark characters, and they learn to from corpora that mark them."""
    entries = filter(None, (CORPORA.get(corpus["name"]) for corpus in record["corpora"]))
    is_windowed = record["settings"].get("architecture") in ("olid-windowed", "olid-reader")
    return is_windowed and any("spans" in entry.labels for entry in entries)


def _trainings(run: Run) -> dict[tuple[str, ...], list[str]]:
    """Each training's settings, and its heads: a model with three has three records of one."""
    heads: dict[tuple[str, ...], list[str]] = {}
    for head, record in run.items():
        settings = record["settings"]
        if search := record.get("search"):
            settings = settings | search[0] | {"patience": 0}
        shown = ["" if settings.get(key) is None else f"{settings[key]:g}" for key in _SETTINGS]
        if "rounds" in settings:
            shown[1] += " tokens"
        if settings.get("patience"):
            shown[-1] += " at most"
        facts = (*shown, str(record["seed"]), formats.duration(record), record["hardware"])
        heads.setdefault(facts, []).append(head)
    return heads
