"""Measure a model, then rewrite benchmarks/records/ and docs/performance.md."""

import argparse
import os
import platform
import sys
from pathlib import Path

from benchmarks.page import BENCHMARKS, PAGE, README, RECORDS, performance_page, readme
from olid_hf import DEFAULT_MODEL, OlidError
from olid_hf.evaluation.audit import model_sha256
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
    parser.add_argument("--model", default=DEFAULT_MODEL, help="an ONNX checkpoint's folder")
    options = parser.parse_args()
    for name in options.only:
        print(f"Measuring {name}.", file=sys.stderr)
        setting = {"machine": describe_machine(), "model_sha256": model_sha256(Path(options.model))}
        write_json(RECORDS / f"{name}.json", setting | BENCHMARKS[name].measure(options.model))
    write_page(PAGE, performance_page())
    write_page(README, readme())
    print(f"Wrote {PAGE}.", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except OlidError as error:
        sys.exit(f"Error: {error}")
