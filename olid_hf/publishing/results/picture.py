"""Which confusion matrices the results page pictures."""

from olid_hf.evaluation.figures import Panel
from olid_hf.evaluation.published import PAPER_2
from olid_hf.evaluation.saved_records import Records
from olid_hf.heads import LEVELS

CONFUSION_PICTURE = "confusion.png"
# The picture's rows: the system shown for each level.
_PICTURED = (
    dict.fromkeys(LEVELS, "default"),
    dict.fromkeys(LEVELS, "bert"),
    dict.fromkeys(LEVELS, "double-attention"),
    {one.level: one.recipe for one in PAPER_2},
)


def confusion_grid(records: Records) -> list[list[Panel | None]]:
    def panel(name: str, level: str) -> Panel | None:
        test = records.get(name, {}).get(level, {}).get("test")
        return (f"{name}, {level.upper()}", test["labels"], test["confusion"]) if test else None

    grid = [[panel(name, level) for level, name in row.items()] for row in _PICTURED]
    return [row for row in grid if any(row)]
