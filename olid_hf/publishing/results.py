"""The results page and its picture, which `olid-hf reproduce` writes from the records."""

from pathlib import Path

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
    """Write the page and return True, unless something else wrote the page that is there."""
    records, page = read_records(root), root / RESULTS_PAGE
    if page.exists() and _SIGNATURE not in page.read_bytes():
        return False
    if grid := confusion_grid(records):
        save_confusion_grid(grid, page.with_name("confusion.png"))
    template, reproduced = TEMPLATES / "results.md.jinja", beside_papers(records)
    text = render(template, records=records, reproduced=reproduced, grid=grid, PAPERS=PAPERS)
    write_page(page, text)
    return True


def beside_papers(records: SystemRecords) -> dict[str, list[tuple[PaperResult, Record]]]:
    """For each paper, its published results, each paired with our record of the same system."""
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
