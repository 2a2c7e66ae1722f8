"""The records that a checkout holds, less any that must not be published."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from olid_hf.corpora import olid
from olid_hf.corpora.folds import FOLDS
from olid_hf.errors import OlidError
from olid_hf.heads import LEVELS, OLID
from olid_hf.saving import read_json

Record = dict[str, Any]
Run = dict[str, Record]  # by level
Records = dict[str, Run]  # by system

# Of records. 2 added `head` and `corpora`.
FORMAT_VERSION = 2
PEER = "alt-profanity-check"


def read_record(path: Path) -> Record:
    """A record of any released format, in today's."""
    record = read_json(path)
    if record["format_version"] > FORMAT_VERSION:
        raise OlidError(f"{path} is from a newer release. Upgrade olid-hf to read it.")
    if record["format_version"] == 1:
        record["head"] = OLID.named(record["subtask"]).to_dict()
        record["corpora"] = [olid.ENTRY.credit_line] if is_olid(record) else []
    return record | {"format_version": FORMAT_VERSION}


def any_level(run: Run) -> Record:
    """For the facts that a system's levels share."""
    return run[min(run)]


def is_student(record: Record) -> bool:
    return "teachers" in record


def is_olid(record: Record) -> bool:
    return bool(record["data"]["name"] == "OLID")


def has_every_fold(record: Record) -> bool:
    return bool(record["fits"] == FOLDS)


def read_records(root: Path) -> Records:
    """Quick runs only try the plumbing, and a run on other data compares with nothing here."""
    records: Records = defaultdict(dict)
    for path in sorted(root.glob("model_cards/*/*.json"), key=lambda path: path.parts):
        if path.stem in LEVELS and not (record := read_record(path))["quick"] and is_olid(record):
            records[path.parent.name][path.stem] = record
    return dict(records)


def read_audits(root: Path) -> dict[str, Record]:
    """Models were chosen by the development half, so its figures flatter them."""
    audits = {path.parent.name: read_json(path) for path in root.glob("model_cards/*/audit.json")}
    return {name: audits[name] for name in sorted(audits) if audits[name]["split"] == "report"}


def read_peer(root: Path) -> Records:
    path = root / "benchmarks" / "peer_accuracy.json"
    return {PEER: {"a": read_json(path)}} if path.exists() else {}
