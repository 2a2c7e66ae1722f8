"""What `olid-hf reproduce` writes from a folder's records: a results page and its picture."""

from pathlib import Path
from typing import Any

from olid_hf.data.papers import PAPER_2, PAPERS, PaperResult
from olid_hf.evaluation.figures import Panel, save_confusion_grid
from olid_hf.evaluation.formatting import write_page
from olid_hf.evaluation.records import Record, SystemRecords, read_records
from olid_hf.heads import LEVELS
from olid_hf.publishing.rendering import TEMPLATES, render

RESULTS_PAGE = Path("docs", "results.md")
_SIGNATURE = b"`olid-hf reproduce` writes this page"
# The rows of the confusion picture: the system shown for each level.
_PICTURED = (
    *(dict.fromkeys(LEVELS, name) for name in ("default", "bert", "double-attention")),
    {one.level: one.recipe for one in PAPER_2},
)


def write_results(root: Path) -> bool:
    """A results page that something else wrote is left as it is, and the answer is then False."""
    records, page = read_records(root), root / RESULTS_PAGE
    if page.exists() and _SIGNATURE not in page.read_bytes():
        return False
    if grid := confusion_grid(records):
        save_confusion_grid(grid, page.with_name("confusion.png"))
    values: dict[str, Any] = {
        "records": records,
        "reproduced": beside_papers(records),
        "grid": grid,
    }
    write_page(page, render(TEMPLATES / "results.md.jinja", PAPERS=PAPERS, **values))
    return True


def beside_papers(records: SystemRecords) -> dict[str, list[tuple[PaperResult, Record]]]:
    """For each paper: those of its results that there is a record for, with the record."""
    return {
        name: [
            (x, records[x.recipe][x.level])
            for x in paper.results
            if x.level in records.get(x.recipe, {})
        ]
        for name, paper in PAPERS.items()
    }


def confusion_grid(records: SystemRecords) -> list[list[Panel | None]]:
    def panel(name: str, level: str) -> Panel | None:
        record = records.get(name, {}).get(level)
        test = record.test if record else None
        return (f"{name}, {level.upper()}", test.labels, test.confusion) if test else None

    grid = [[panel(name, level) for level, name in row.items()] for row in _PICTURED]
    return [row for row in grid if any(row)]
