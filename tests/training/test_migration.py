"""Run folders and records in format 1, from before heads and corpora were data."""

import shutil

import pytest
from freeze import RUN
from tiny import tiny_checkpoint

from olid_hf import OlidError
from olid_hf.evaluation.records import FORMAT_VERSION, read_record
from olid_hf.heads import known_heads
from olid_hf.saving import read_json, write_json
from olid_hf.training.papers import WordVectorFactory
from olid_hf.training.recipes import RECIPES
from olid_hf.training.run_folder import RunFolder


def test_a_run_folders_levels_are_compared_as_heads(tmp_path):
    saved = read_json(RUN / "run.json")
    assert (saved["format_version"], saved["levels"]) == (1, ["a"])
    shutil.copytree(RUN, tmp_path / "run")
    with pytest.raises(OlidError, match="different run: heads was"):
        RunFolder(tmp_path / "run", {"heads": known_heads("ab").to_settings()["heads"]})
    same = RunFolder(tmp_path / "run", {"heads": known_heads("a").to_settings()["heads"]})
    assert same.has("fold-1")


@pytest.mark.parametrize(("data", "corpora"), [("OLID", ["olid"]), ("labels.csv", [])])
def test_a_record_gains_its_head_and_corpora(data, corpora, tmp_path):
    saved = read_json(RUN / "record-a.json")
    assert saved["format_version"] == 1
    saved["data"]["name"] = data
    write_json(tmp_path / "record.json", saved | {"subtask": "b"})
    record = read_record(tmp_path / "record.json")
    assert record.format_version == FORMAT_VERSION
    assert record.cv.model_dump(exclude_unset=True) == saved["cv"]
    assert (record.head.labels, record.head.parent) == (("TIN", "UNT"), "OFF")
    assert [corpus["name"] for corpus in record.corpora] == corpora


def test_a_newer_record_says_to_upgrade(tmp_path):
    write_json(tmp_path / "record.json", {"format_version": FORMAT_VERSION + 1})
    with pytest.raises(OlidError, match="Upgrade"):
        read_record(tmp_path / "record.json")


def test_a_run_that_began_by_tagging_words_as_written_goes_on_so(tmp_path):
    settings = tiny_checkpoint("bilstm-pos", tmp_path) / "tokenizer_config.json"
    write_json(settings, read_json(settings) | {"tag_as_written": True})
    write_json(tmp_path / "provenance.json", {"vectors": {"coverage": 1.0}})
    factory = WordVectorFactory(RECIPES["bilstm-pos"], None, first_fit=tmp_path)
    assert factory.tokenizer.tag_as_written
