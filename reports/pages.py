"""Which of a checkout's files are generated from its records, and writing them."""

import json
import re
from pathlib import Path

from olid_hf.evaluation.published import PAPERS
from olid_hf.evaluation.recorded import RECORDED, predictions_of
from olid_hf.evaluation.saved_records import PEER, Records, read_audits, read_records
from olid_hf.inference.checkpoint import BUILT_IN
from olid_hf.publishing import results
from olid_hf.publishing.cards.card import card_text
from olid_hf.publishing.cards.reliability import save_reliability
from olid_hf.publishing.markdown import write_page
from olid_hf.publishing.rendering import render
from reports import targets, verdicts
from reports.comparisons import read_comparisons, read_peer

_TEMPLATES = Path(__file__).with_name("templates")
_HEADLINE = re.compile(r"(?<=<!-- results -->).*?(?=<!-- /?results -->)", re.DOTALL)


def write_pages(root: Path) -> None:
    records = read_records(root)
    results.save_pictures(root, records)
    for name, folder in _built_in(root, records).items():
        save_reliability(records[name], folder)
    for path, text in generated_pages(root).items():
        write_page(path, text)


def generated_pages(root: Path) -> dict[Path, str]:
    records, audits = read_records(root), read_audits(root)
    values = {
        "systems": records | read_peer(root),
        "default": records.get("default", {}),
        "audits": audits,
        "comparisons": read_comparisons(root),
        "targets": targets,
        "verdicts": verdicts,
        "PEER": PEER,
    }
    pages = results.cards(root, records)
    pages[root / results.RESULTS_PAGE] = results.results_page(
        records, _TEMPLATES / "full_results.md.jinja", **values
    )
    for name, folder in _built_in(root, records).items():
        pages[folder / "README.md"] = card_text(records[name], "built in", audits.get(name), folder)
    if (recorded := root / "olid_hf" / "evaluation" / RECORDED.name).parent.is_dir():
        pages[recorded] = json.dumps(predictions_of(records), indent=1) + "\n"
    readme = root / "README.md"
    if readme.exists() and _HEADLINE.search(text := readme.read_text(encoding="utf-8")):
        headline = render(_TEMPLATES / "headline.md.jinja", PAPERS=PAPERS, **values)
        pages[readme] = _HEADLINE.sub(lambda _: f"\n{headline}", text, count=1)
    return pages


def _built_in(root: Path, records: Records) -> dict[str, Path]:
    folders = {name: root / "olid_hf" / Path(folder).name for name, folder in BUILT_IN.items()}
    return {name: folder for name, folder in folders.items() if name in records and folder.is_dir()}
