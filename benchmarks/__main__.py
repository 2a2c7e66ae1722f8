"""Measure the built-in models, then rewrite benchmarks/records/ and docs/performance.md."""

import argparse
import os
import platform
import sys
from pathlib import Path

from benchmarks.page import BENCHMARKS, PAGE, README, performance_page, readme, record_path
from olid_hf import OlidError
from olid_hf.evaluation.audit import model_sha256
from olid_hf.inference.checkpoint import BUILT_IN, locate
from olid_hf.publishing.markdown import write_page
from olid_hf.saving import write_json


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    processor = cpuinfo.partition("model name")[2].partition("\n")[0].strip("\t :")
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {processor or platform.machine()}, Python {platform.python_version()}"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="*", choices=BENCHMARKS, default=BENCHMARKS)
    parser.add_argument("--model", nargs="+", choices=BUILT_IN, default=BUILT_IN)
    options = parser.parse_args()
    for name in options.only:
        benchmark = BENCHMARKS[name]
        for model in (model for model in benchmark.MODELS if model in options.model):
            print(f"Measuring {name}, for {model}.", file=sys.stderr)
            setting = {"machine": describe_machine(), "model_sha256": model_sha256(locate(model))}
            write_json(record_path(name, model), setting | benchmark.measure(model))
    write_page(PAGE, performance_page())
    write_page(README, readme())
    print(f"Wrote {PAGE}.", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except OlidError as error:
        sys.exit(f"Error: {error}")
