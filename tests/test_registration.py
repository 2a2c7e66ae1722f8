import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import datasets
import pytest

import olid_hf
from olid_hf.registration import register_dataset

CONFIGS = ["subtask_a", "subtask_b", "subtask_c", "hierarchical"]
CONFIGS += ["arabic", "danish", "greek", "turkish"]
BESIDE_THE_PACKAGE = Path(olid_hf.__file__).parents[1]


def run(code, folder):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)


def test_the_configs_are_listed():
    assert datasets.get_dataset_config_names("olid_hf")[: len(CONFIGS)] == CONFIGS
    assert datasets.get_dataset_default_config_name("olid_hf") == "subtask_a"


def test_other_datasets_pass_through(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    (tmp_path / "rows.csv").write_text("text\nhello\n")
    rows = datasets.load_dataset(
        "csv", data_files=str(tmp_path / "rows.csv"), split="train", streaming=True
    )
    assert list(rows) == [{"text": "hello"}]


@pytest.mark.parametrize(
    "imports",
    [
        "import olid_hf, sys; assert 'datasets' not in sys.modules",
        "import olid_hf.data.builder",
    ],
)
def test_the_package_may_be_imported_first(imports, tmp_path):
    code = f"""{imports}
from datasets import load_dataset_builder
print(load_dataset_builder("olid_hf", "subtask_c", cache_dir=".").info.features["label"].names)
"""
    result = run(code, tmp_path)
    assert result.stdout == "['IND', 'GRP', 'OTH']\n", result.stderr


def test_beside_the_package_loading_fails_until_it_is_imported(tmp_path):
    code = f"""
from datasets import load_dataset, load_dataset_builder
for config in [None, "subtask_a"]:
    try:
        load_dataset("olid_hf", config, cache_dir={str(tmp_path)!r})
    except FileNotFoundError as error:
        print(error)
import olid_hf
print(load_dataset_builder("olid_hf", "subtask_b", cache_dir={str(tmp_path)!r}).config.name)
"""
    result = run(code, BESIDE_THE_PACKAGE)
    assert result.returncode == 0, result.stderr
    first, second, found = result.stdout.splitlines()
    assert "run `import olid_hf` before load_dataset" in first
    assert second == first
    assert found == "subtask_b"


def test_a_release_without_the_private_function_fails_only_for_our_name():
    load = SimpleNamespace(load_dataset_builder=lambda path: f"{path} builder")
    register_dataset(SimpleNamespace(load=load, inspect=SimpleNamespace()))
    assert load.load_dataset_builder("csv") == "csv builder"
    with pytest.raises(olid_hf.OlidError, match="Upgrade olid-hf"):
        load.load_dataset_builder(path="olid_hf")
