"""Reading the records of finished runs. A run has one record for each of its heads."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from olid_hf.corpora import olid
from olid_hf.corpora.folds import FOLDS
from olid_hf.errors import OlidError
from olid_hf.heads import KNOWN, OLID
from olid_hf.saving import read_json

Record = dict[str, Any]
Run = dict[str, Record]  # by head
Records = dict[str, Run]  # by system

# Of records. 2 added `head` and `corpora`. Where `fold_seed` is missing, it is the seed.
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
    return {"fold_seed": record.get("seed")} | record | {"format_version": FORMAT_VERSION}


def read_run(paths: Iterable[Path]) -> Run:
    """The package's own heads come first. Of the rest, those that need no other head do."""

    def place(record: Record) -> tuple[int, bool, str]:
        name = record["head"]["name"]
        return (*KNOWN.names, name).index(name), bool(record["head"]["parent"]), name

    return {record["head"]["name"]: record for record in sorted(map(read_record, paths), key=place)}


def read_records(root: Path) -> Records:
    """The runs under `model_cards/` that can be published side by side.

    Quick runs only try the plumbing, and a run that OLID had no part in compares with nothing here.
    """
    records = {}
    for folder in sorted(root.glob("model_cards/*/")):
        found = read_run(path for path in folder.glob("*.json") if path.stem in KNOWN.names)
        if run := {head: r for head, r in found.items() if not r["quick"] and includes_olid(r)}:
            records[folder.name] = run
    return records


def read_audits(root: Path) -> dict[str, Record]:
    """Models were chosen by the development half, so its figures flatter them."""
    audits = {path.parent.name: read_json(path) for path in root.glob("model_cards/*/audit.json")}
    return {name: audits[name] for name in sorted(audits) if audits[name]["split"] == "report"}


def any_head(run: Run) -> Record:
    """For the facts that a run's heads share."""
    return next(iter(run.values()))


def is_student(record: Record) -> bool:
    return "teachers" in record


def is_olid(record: Record) -> bool:
    """Trained on OLID alone, in its five stratified folds."""
    return bool(record["data"]["name"] == "OLID")


def is_pooled(record: Record) -> bool:
    """Trained on corpora taken by name, which are pooled and held out by tenths."""
    return bool(record["data"]["name"] == ", ".join(one["name"] for one in record["corpora"]))


def includes_olid(record: Record) -> bool:
    return is_olid(record) or (
        is_pooled(record) and any(one["name"] == olid.ENTRY.name for one in record["corpora"])
    )


def is_multilingual(record: Record) -> bool:
    """Then its scores pool several languages, and `by_language` parts them."""
    return "by_language" in record["cv"]


def is_tested_on_olid(record: Record) -> bool:
    return includes_olid(record) and len({one["language"] for one in record["corpora"]}) == 1


def has_every_fold(record: Record) -> bool:
    return not is_pooled(record) and record["fits"] == FOLDS
