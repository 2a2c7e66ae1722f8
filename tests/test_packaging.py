"""The full and the slim package are one package with two lists of dependencies."""

import subprocess
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FULL, SLIM = (
    tomllib.loads((folder / "pyproject.toml").read_text("utf-8"))
    for folder in (ROOT, ROOT / "slim")
)


def test_the_two_describe_the_same_package():
    assert SLIM["build-system"] == FULL["build-system"]
    shared = SLIM["project"].keys() - {"dependencies", "optional-dependencies"}
    assert shared >= {"name", "scripts", "requires-python", "license"}
    for key in shared:
        assert SLIM["project"][key] == FULL["project"][key], key
    assert (ROOT / "slim" / "LICENSE").read_bytes() == (ROOT / "LICENSE").read_bytes()


def test_the_slim_dependencies_are_full_ones_with_the_same_versions():
    project = SLIM["project"]
    wanted = {*project["dependencies"], *project["optional-dependencies"]["parquet"]}
    assert wanted <= set(FULL["project"]["dependencies"])


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="This is not a clone.")
@pytest.mark.parametrize("name", ["olid_hf/fast_model/tokenizer.json", "scripts/test"])
def test_a_clone_on_windows_has_the_same_bytes(name):
    def checked_out(autocrlf):
        command = ["git", "-c", f"core.autocrlf={autocrlf}", "cat-file", "--filters", f":{name}"]
        return subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout

    is_same = checked_out("true") == checked_out("false")
    assert is_same
