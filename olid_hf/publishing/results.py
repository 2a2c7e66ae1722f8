"""What `olid-hf reproduce` writes from a folder's records: a results page and the cards."""

from pathlib import Path
from typing import Any

from olid_hf.evaluation.figures import Panel, save_confusion_grid
from olid_hf.evaluation.published import PAPER_2, PAPERS
from olid_hf.evaluation.saved_records import Records, read_audits, read_records
from olid_hf.heads import LEVELS
from olid_hf.inference.checkpoint import BUILT_IN
from olid_hf.publishing.cards.card import Weights, card_text
from olid_hf.publishing.cards.reliability import save_reliability
from olid_hf.publishing.markdown import write_page
from olid_hf.publishing.rendering import TEMPLATES, render

RESULTS_PAGE = Path("docs", "results.md")
_SIGNATURE = b"`olid-hf reproduce` writes this page"
# TF-IDF is scored, but makes no checkpoint.
_WEIGHTS: dict[str, Weights] = {
    **dict.fromkeys(BUILT_IN, "built in"),
    **dict.fromkeys(("tfidf", "multilingual-tfidf")),
}
# The rows of the confusion picture: the system shown for each level.
_PICTURED = (
    *(dict.fromkeys(LEVELS, name) for name in ("default", "bert", "double-attention")),
    {one.level: one.recipe for one in PAPER_2},
)


def write_results(root: Path) -> bool:
    """A results page that something else wrote is left as it is, and the answer is then False."""
    records, page = read_records(root), root / RESULTS_PAGE
    save_pictures(root, records)
    pages = cards(root, records)
    if not page.exists() or _SIGNATURE in page.read_bytes():
        pages[page] = results_page(records)
    for path, text in pages.items():
        write_page(path, text)
    return page in pages


def cards(root: Path, records: Records) -> dict[Path, str]:
    audits = read_audits(root)
    return {
        folder / "README.md": card_text(
            run, _WEIGHTS.get(name, "unpublished"), audits.get(name), folder
        )
        for name, run in records.items()
        for folder in [root / "model_cards" / name]
    }


def results_page(
    records: Records, template: Path = TEMPLATES / "results.md.jinja", **more: Any
) -> str:
    """`more` is for a template that extends the package's own."""
    reproduced = {
        name: [
            (one, r) for one in paper.results if (r := records.get(one.recipe, {}).get(one.level))
        ]
        for name, paper in PAPERS.items()
    }
    grid = confusion_grid(records)
    return render(
        template, records=records, PAPERS=PAPERS, reproduced=reproduced, grid=grid, **more
    )


def save_pictures(root: Path, records: Records) -> None:
    if grid := confusion_grid(records):
        save_confusion_grid(grid, root / RESULTS_PAGE.with_name("confusion.png"))
    for name, run in records.items():
        save_reliability(run, root / "model_cards" / name)


def confusion_grid(records: Records) -> list[list[Panel | None]]:
    def panel(name: str, level: str) -> Panel | None:
        test = records.get(name, {}).get(level, {}).get("test")
        return (f"{name}, {level.upper()}", test["labels"], test["confusion"]) if test else None

    grid = [[panel(name, level) for level, name in row.items()] for row in _PICTURED]
    return [row for row in grid if any(row)]
