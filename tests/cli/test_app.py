"""The command on the slim install, which lacks the heavy packages."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from olid_hf import __version__
from olid_hf.cli.app import main

HEAVY = ["torch", "transformers", "datasets", "sklearn", "scipy", "matplotlib", "onnx", "pandas"]
SLIM = f"""
import sys

class Absent:
    def find_spec(self, name, *_):
        if name in {HEAVY}:
            raise ModuleNotFoundError(f"No module named {{name!r}}", name=name)

sys.meta_path.insert(0, Absent())
import olid_hf.server.app
from olid_hf.cli.app import main
main()
"""


def slim(*arguments):
    return subprocess.run([sys.executable, "-c", SLIM, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("arguments", "shown"), [(["--help"], "serve"), (["predict", "a lovely day"], "NOT")]
)
def test_help_predicting_and_the_service_need_nothing_heavy(arguments, shown):
    result = slim(*arguments)
    assert (result.returncode, result.stderr) == (0, "")
    assert shown in result.stdout


def test_the_version_is_shown():
    result = slim("--version")
    assert (result.returncode, result.stdout) == (0, f"olid-hf {__version__}\n")


def test_a_command_that_needs_more_names_the_install(tmp_path):
    result = slim("train", "bilstm", "--output", tmp_path / "run")
    assert result.returncode == 1
    assert result.stderr.startswith("Error: This needs ")
    assert "`pip uninstall olid-hf`, then `pip install .`" in result.stderr


def test_arguments_are_not_expanded_on_windows(monkeypatch, capsys):
    posts = ["a$$hole", "$PATH", "*", "~"]
    monkeypatch.setattr(
        sys, "argv", ["olid-hf", "predict", "--model=fast", "--format=json", *posts]
    )
    monkeypatch.setattr("typer.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    with pytest.raises(SystemExit):
        main()
    assert [row["text"] for row in json.loads(capsys.readouterr().out)] == posts
