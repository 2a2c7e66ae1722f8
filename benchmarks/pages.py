"""Writes everything in this repository that comes from records.

In a page, the text between `<!-- generated: NAME -->` and `<!-- end -->` is that macro of
`tables.md.jinja`.
"""

import json
import re
from pathlib import Path
from typing import Any

from olid_hf.data.catalogue import CORPORA, OFFENSEVAL
from olid_hf.evaluation.figures import save_audit_figure, save_confusion_grid, save_reliability
from olid_hf.evaluation.formatting import write_page
from olid_hf.evaluation.recorded import RECORDED, predictions_of
from olid_hf.evaluation.records import read_records, read_run
from olid_hf.inference.checkpoint import BUILT_IN, DEFAULT_NAME
from olid_hf.publishing.cards import card_text
from olid_hf.publishing.rendering import render
from olid_hf.publishing.results import beside_papers, confusion_grid
from olid_hf.saving import read_json

ROOT = Path(__file__).parents[1]
RECORDS = Path(__file__).with_name("records")
_TABLES = Path(__file__).with_name("tables.md.jinja")
_PART = re.compile(r"(<!-- generated: (\w+) -->\n).*?(?=<!-- end -->)", re.DOTALL)


def write_pages() -> None:
    records = read_records(ROOT)
    save_confusion_grid(confusion_grid(records), ROOT / "docs" / "confusion.png")
    for name, folder in BUILT_IN.items():
        save_reliability(records[name], Path(folder))
        save_audit_figure(_audit(name), Path(folder, "audit.png"))
    for path, text in generated_files().items():
        write_page(path, text)


def generated_files() -> dict[Path, str]:
    records = read_records(ROOT)
    values: dict[str, Any] = {
        "records": records,
        "corpora": list(CORPORA.values()),
        "OFFENSEVAL": OFFENSEVAL,
        "reproduced": beside_papers(records),
        "audit": _audit(DEFAULT_NAME),
        **{path.stem: read_json(path) for path in RECORDS.glob("*.json")},
        "measured": {
            name: {path.stem: read_json(path) for path in (RECORDS / name).glob("*.json")}
            for name in BUILT_IN
        },
    }
    files = {
        page: _PART.sub(lambda x: x[1] + render(_TABLES, x[2], **values), page.read_text("utf-8"))
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    }
    for name, folder in BUILT_IN.items():
        rated = values["measured"][name]["categories"]["per_label"]
        files[Path(folder, "README.md")] = card_text(
            records[name], _audit(name), Path(folder), name, rated
        )
    for checkpoint in ROOT.glob("checkpoints/*/"):
        run = read_run(checkpoint.glob("record-*.json"))
        files[checkpoint / "README.md"] = card_text(run, None, checkpoint)
    return files | {RECORDED: json.dumps(predictions_of(records), indent=1) + "\n"}


def _audit(model: str) -> dict[str, Any]:
    return read_json(ROOT / "model_cards" / model / "audit.json")
