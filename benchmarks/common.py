"""What the benchmarks share."""

import os
import subprocess
import sys
from pathlib import Path
from random import Random
from typing import Any

from olid_hf.corpora.olid import read_split

TOXIC_BERT = "unitary/toxic-bert"
# One benchmark's record for each built-in model that it measures.
Records = dict[str, dict[str, Any]]
_THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")


def tweets(label: str | None = None) -> list[str]:
    """OLID's training tweets, or those with one level A label, shuffled the same way each time."""
    texts = [row["text"] for row in read_split("train") if label in (None, row["subtask_a"])]
    Random(0).shuffle(texts)
    return texts


def python(*arguments: str | Path, threads: int) -> str:
    """The output of a new process. Libraries fix their thread counts as they load."""
    environment = os.environ | dict.fromkeys(_THREAD_SETTINGS, str(threads))
    environment["TOKENIZERS_PARALLELISM"] = str(threads > 1).lower()
    # Start-up is timed as users have it, with compiled modules.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    return subprocess.check_output([sys.executable, *arguments], env=environment, text=True)


def verdict(is_met: bool) -> str:
    return "yes" if is_met else "no"
