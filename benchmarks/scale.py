"""Time and peak memory of `olid-hf predict` as a file grows tenfold."""

import csv
import json
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.common import Records, python, tweets
from olid_hf.publishing.markdown import blocks, table

MODELS = ("fast",)
_SIZES = (100_000, 1_000_000)
# A child's peak memory starts at its parent's, so the parent must be a small process.
_WATCHER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], check=True)
megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6
print(json.dumps({"seconds": time.perf_counter() - start, "megabytes": megabytes}))
"""


def measure(model: str) -> dict[str, Any]:
    return {"runs": [{"rows": size} | _run(model, size) for size in _SIZES]}


def section(records: Records) -> str:
    runs = records["fast"]["runs"]
    rows = [
        [title, *(f"{run[key]:.0f}" for run in runs), f"{runs[1][key] / runs[0][key]:.1f}×"]
        for key, title in [("seconds", "Seconds"), ("megabytes", "Peak MB")]
    ]
    return blocks(
        "## Scale",
        "One run of `olid-hf predict --model fast` from CSV to CSV on two threads, start-up "
        "included. The rows are OLID's training tweets over and over, each made distinct by its "
        "row number.",
        table(["", *(f"{run['rows']:,} rows" for run in runs), "Growth"], rows),
    )


def _run(model: str, size: int) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        source, output = Path(folder, "posts.csv"), Path(folder, "labelled.csv")
        with source.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["id", "text"])
            posts = enumerate(islice(cycle(tweets()), size))
            writer.writerows((number, f"{text} {number}") for number, text in posts)
        options: list[str | Path] = ["--model", model, "--input", source, "--output", output]
        return json.loads(python("-c", _WATCHER, "-m", "olid_hf", "predict", *options, threads=2))
