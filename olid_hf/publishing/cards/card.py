"""A card's sections in their order, and the card of a finished run."""

from pathlib import Path

from huggingface_hub import ModelCard

from olid_hf.errors import OlidError
from olid_hf.evaluation.audit import model_sha256
from olid_hf.evaluation.saved_records import Record, Run, any_level, is_olid, read_record
from olid_hf.publishing.cards import provenance, scores, usage
from olid_hf.publishing.cards.metadata import metadata
from olid_hf.publishing.markdown import blocks, escape, section, write_page
from olid_hf.saving import read_json


def card_text(name: str, run: Run, use: str, audit: Record | None, folder: Path) -> str:
    """`use` says how to load the model, if there is one. The pictures in `folder` are shown."""
    record, pictures = any_level(run), {path.name for path in folder.glob("*.png")}
    body = blocks(
        f"# {escape(name)}",
        f"{escape(record['description'])}. Trained with `olid-hf` on "
        f"{'OLID' if is_olid(record) else escape(record['data']['name'])}.",
        usage.labels(run),
        section("## Use", use),
        section("## Intended use", usage.INTENDED_USE if use else usage.FOR_COMPARISON),
        section("## Limits", usage.limits(run, audit) if use else ""),
        section("## Results", scores.results(run, pictures)),
        section("## Audit", scores.audit(audit, record, pictures) if audit else ""),
        section("## Training", provenance.training(run)),
        section("## Data and credit", provenance.sources(record)),
    )
    return str(ModelCard(f"---\n{metadata(name, run, bool(use)).to_yaml()}\n---\n\n{body}\n"))


def write_run_card(folder: Path) -> None:
    """Write a run's README.md from its records, and from its audit if that is of these weights."""
    run = {path.stem[-1]: read_record(path) for path in sorted(folder.glob("record-[abc].json"))}
    if not run:
        raise OlidError(f"{folder} has no record-*.json. Give the folder of a finished run.")
    audit = read_json(folder / "audit.json") if (folder / "audit.json").exists() else None
    if audit and audit["sha256"] != model_sha256(folder):
        audit = None
    text = card_text(any_level(run)["recipe"], run, usage.RUN_USE, audit, folder)
    write_page(folder / "README.md", text)
