"""Time and peak memory of `olid-hf predict` as a file grows tenfold."""

import csv
import json
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.common import python, tweets, verdict
from olid_hf.publishing.markdown import blocks, table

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


def section(record: dict[str, Any]) -> str:
    small, large = runs = record["runs"]
    time, memory = (large[key] / small[key] for key in ("seconds", "megabytes"))
    seconds = [f"{run['seconds']:.1f}" for run in runs]
    megabytes = [f"{run['megabytes']:.0f}" for run in runs]
    memory_is_met = memory <= 1.2 and large["megabytes"] < 500
    return blocks(
        "## Scale",
        "One run of `olid-hf predict` from CSV to CSV on two threads, start-up included. The rows "
        "are OLID's training tweets over and over, each made distinct by its row number.",
        table(
            ["", *(f"{run['rows']:,} rows" for run in runs), "Growth", "Target", "Met"],
            [
                ["Seconds", *seconds, f"{time:.1f}×", "11×", verdict(time <= 11)],
                ["Peak MB", *megabytes, f"{memory:.2f}×", "1.2×, 500 MB", verdict(memory_is_met)],
            ],
        ),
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
