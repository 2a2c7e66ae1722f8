"""docs/performance.md, from the records alone."""

from pathlib import Path

from benchmarks import accuracy, cost, faithfulness, fine_tuning, long_posts, scale
from benchmarks.generated_part import with_generated
from olid_hf.publishing.markdown import blocks
from olid_hf.saving import read_json

RECORDS = Path(__file__).parent / "records"
PAGE = Path(__file__).parents[1] / "docs/performance.md"
README = Path(__file__).parents[1] / "README.md"
BENCHMARKS = {
    "accuracy": accuracy,
    "cost": cost,
    "scale": scale,
    "long_posts": long_posts,
    "faithfulness": faithfulness,
    "fine_tuning": fine_tuning,
}

_OPENING = """\
# Performance

How the default model measures up. A target is a goal that this project set itself. Each section
ends with the machine that it was measured on. This page is generated from
[benchmarks/records/](../benchmarks/records). Measuring again takes about half an hour on an idle
Linux machine, and downloads the corpora and toxic-bert:

```bash
pip install '.[benchmarks]'
python -m benchmarks  # or --only cost scale
```"""


def readme() -> str:
    return with_generated(README, accuracy.headline(read_json(RECORDS / "accuracy.json")))


def performance_page() -> str:
    records = {path.stem: read_json(path) for path in RECORDS.glob("*.json")}
    sections = (
        blocks(part.section(records[name]), f"Measured on {records[name]['machine']}.")
        for name, part in BENCHMARKS.items()
        if name in records
    )
    return blocks(_OPENING, *sections) + "\n"
