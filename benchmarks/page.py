"""docs/performance.md, from the records alone."""

from pathlib import Path
from typing import Any

from benchmarks import accuracy, cost, faithfulness, fine_tuning, long_posts, scale
from benchmarks.common import Records
from benchmarks.generated_part import with_generated
from olid_hf.publishing.markdown import blocks
from olid_hf.saving import read_json

RECORDS = Path(__file__).parent / "records"
PAGE = Path(__file__).parents[1] / "docs/performance.md"
README = Path(__file__).parents[1] / "README.md"
BENCHMARKS: dict[str, Any] = {
    "accuracy": accuracy,
    "cost": cost,
    "scale": scale,
    "long_posts": long_posts,
    "faithfulness": faithfulness,
    "fine_tuning": fine_tuning,
}

_OPENING = """\
# Performance

How the two built-in models measure up. Each section ends with the machine that it was measured on.
This page is generated from [benchmarks/records/](../benchmarks/records). Measuring again takes
about an hour on an idle Linux machine, and downloads the corpora and toxic-bert:

```bash
pip install '.[benchmarks]'
python -m benchmarks  # or --only cost scale --model fast
```"""


def record_path(benchmark: str, model: str) -> Path:
    return RECORDS / model / f"{benchmark}.json"


def readme() -> str:
    return with_generated(README, accuracy.headline(_records("accuracy")))


def performance_page() -> str:
    return blocks(_OPENING, *map(_section, BENCHMARKS)) + "\n"


def _records(name: str) -> Records:
    return {model: read_json(record_path(name, model)) for model in BENCHMARKS[name].MODELS}


def _section(name: str) -> str:
    records = _records(name)
    machines = " and ".join(dict.fromkeys(record["machine"] for record in records.values()))
    return blocks(BENCHMARKS[name].section(records), f"Measured on {machines}.")
