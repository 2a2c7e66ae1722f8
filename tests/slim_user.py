"""What a user of the slim install does. scripts/check-slim-install runs this in a bare one."""

import csv
import json
import socket
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import openpyxl

MOST_MEGABYTES = 450
ENVIRONMENT = Path(sys.prefix)
COMMAND = ENVIRONMENT / "bin" / "olid-hf"
POSTS = {"you stupid idiot": "OFF", "what a lovely day": "NOT"}


def olid_hf(*arguments, status=0):
    result = subprocess.run([COMMAND, *arguments], capture_output=True, text=True, timeout=120)
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return result


def served_labels():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    body = json.dumps({"inputs": list(POSTS)}).encode()
    request = Request(f"http://127.0.0.1:{port}/", body, {"Content-Type": "application/json"})
    with subprocess.Popen([COMMAND, "serve", "--port", str(port)]) as server:
        try:
            for _ in range(120):
                time.sleep(0.5)
                assert server.poll() is None, "the service stopped"
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
            answers = json.load(build_opener(ProxyHandler({})).open(request, timeout=60))
        finally:
            server.terminate()
    return [ranked[0]["label"] for ranked in answers]


# Everything counts, with pip, setuptools and the bytecode that pip compiles.
files = (path for path in ENVIRONMENT.rglob("*") if path.is_file() and not path.is_symlink())
megabytes = sum(path.stat().st_size for path in files) / 1e6
assert megabytes < MOST_MEGABYTES, f"The environment takes {megabytes:.0f} MB."
assert not [name for name in ("torch", "transformers", "datasets") if find_spec(name)]

for model in ("default", "fast"):
    lines = olid_hf("predict", "--model", model, "--format", "jsonl", *POSTS).stdout.splitlines()
    assert [json.loads(line)["subtask_a"] for line in lines] == list(POSTS.values())

with open("posts.csv", "w", newline="") as file:
    csv.writer(file).writerows([("text", "label"), *POSTS.items()])
olid_hf("predict", "--input", "posts.csv", "--output", "labelled.xlsx", "--policy", "standard")
header, *rows = openpyxl.load_workbook("labelled.xlsx").active.values
assert [row[header.index("subtask_a")] for row in rows] == list(POSTS.values())

assert "1.000" in olid_hf("evaluate", "--data", "posts.csv").stdout
assert served_labels() == list(POSTS.values())

for needs_more in (
    ["predict", "--input", "posts.csv", "--output", "labelled.parquet"],
    ["train", "fine-tune", "--input", "posts.csv", "--output", "run"],
):
    assert "pip install" in olid_hf(*needs_more, status=1).stderr

print(f"The slim install takes {megabytes:.0f} MB, and predicts, labels, evaluates and serves.")
