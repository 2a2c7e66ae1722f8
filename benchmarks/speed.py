"""Time and memory, beside alt-profanity-check and toxic-bert."""

import csv
import json
import os
import subprocess
import sys
import tarfile
from importlib.metadata import version
from io import BytesIO
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

from benchmarks.long_posts import calm_documents
from benchmarks.measures import PROFANITY_CHECK, tweets
from olid_hf import Classifier

# Each model's peer is the one of its own class, with the posts and the rounds that it gets.
_MATCHES = {"default": ("toxic-bert", 150, 3), "fast": (PROFANITY_CHECK, 13_240, 5)}
_STARTS = 5
_FIRST_ANSWER = "import sys, olid_hf; olid_hf.Classifier(sys.argv[1]).predict(['a post'])"
_PEERS_FIRST_ANSWER = "import profanity_check; profanity_check.predict_prob(['a post'])"

# The last default model that read a long post in plain windows.
_WINDOWED_RELEASE = "4c4fa70"
_COMMENT_BYTES, _COMMENTS = 20_000, 3

_SIZES = (100_000, 1_000_000)
# A child's peak memory starts at its parent's, so the parent must be a small process.
_WATCHER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], check=True)
megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6
print(json.dumps({"seconds": time.perf_counter() - start, "megabytes": megabytes}))
"""

_THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")


def measure_cost(model: str) -> dict[str, Any]:
    """Time from strings to answers, beside alt-profanity-check and toxic-bert."""
    peer, posts, rounds = _MATCHES[model]
    times = _timings(model, posts, rounds, ["ours", peer, "tokenizer"])
    starts = [(_start(_FIRST_ANSWER, model), _start(_PEERS_FIRST_ANSWER)) for _ in range(_STARTS)]
    return {
        "ours": times["ours"],
        "peer": times[peer] | {"name": peer},
        "tokenizer": times["tokenizer"],
        "two_threads": _timings(model, posts, rounds, ["ours"], threads=2)["ours"],
        "start": dict(
            zip(("ours", PROFANITY_CHECK), map(median, zip(*starts, strict=True)), strict=True)
        ),
        "posts": posts,
        "rounds": rounds,
        "versions": {
            name: version(name) for name in (PROFANITY_CHECK, "onnxruntime", "tokenizers", "torch")
        },
    }


def _timings(
    model: str, posts: int, rounds: int, systems: list[str], threads: int = 1
) -> dict[str, Any]:
    arguments = ["-m", "benchmarks.timing", model, str(posts), str(rounds), *systems]
    return json.loads(python(*arguments, threads=threads))


def _start(script: str, *arguments: str) -> float:
    """Seconds until a new process has answered. What it takes to shut down is left out."""
    start = perf_counter()
    python("-c", f"{script}; import os; os._exit(0)", *arguments, threads=1)
    return perf_counter() - start


def measure_long_cost(model: str) -> dict[str, Any]:
    """Seconds for 20 KB of calm prose, beside release 0.3.0's default model. It needs a clone."""
    prose = "\n".join(calm_documents("en")).encode()
    starts = range(0, _COMMENTS * _COMMENT_BYTES, _COMMENT_BYTES)
    comments = [prose[start : start + _COMMENT_BYTES].decode(errors="ignore") for start in starts]
    archive = ["git", "archive", f"{_WINDOWED_RELEASE}:olid_hf/default_model"]
    saved = subprocess.check_output(archive, cwd=Path(__file__).parents[1])
    with TemporaryDirectory() as folder, tarfile.open(fileobj=BytesIO(saved)) as files:
        files.extractall(folder, filter="data")
        classifiers = {"ours": Classifier(model), "windowed": Classifier(folder)}
        seconds: dict[str, list[float]] = {name: [] for name in classifiers}
        for comment in comments:
            for name, classifier in classifiers.items():
                start = perf_counter()
                classifier.predict(comment)
                seconds[name].append(perf_counter() - start)
    return {name: median(times) for name, times in seconds.items()}


def measure_scale(model: str) -> dict[str, Any]:
    """Time and peak memory of `olid-hf predict` as a file grows tenfold."""
    return {"runs": [{"rows": size} | _run(model, size) for size in _SIZES]}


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


def python(*arguments: str | Path, threads: int) -> str:
    """The output of a new process. Libraries fix their thread counts as they load."""
    environment = os.environ | dict.fromkeys(_THREAD_SETTINGS, str(threads))
    environment["TOKENIZERS_PARALLELISM"] = str(threads > 1).lower()
    # Start-up is timed as users have it, with compiled modules.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    return subprocess.check_output([sys.executable, *arguments], env=environment, text=True)
