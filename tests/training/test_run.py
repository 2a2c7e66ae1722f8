import csv
import json
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
from safetensors.numpy import load_file
from sklearn.metrics import f1_score
from toy_corpus import olid_hf, toy_rows, write_rows
from transformers import AutoModel, AutoTokenizer, pipeline

from olid_hf import OlidError
from olid_hf.saving import read_json, write_json

POSTS = ["this is very lovely", "so very idiot and"]


@pytest.fixture(scope="module")
def command(labelled, vectors):
    options = f"--input {labelled} --vectors {vectors} --epochs 4 --batch-size 16"
    return ["train", "cnn-bilstm-attention", *options.split(), "--learning-rate", "0.01"]


@pytest.fixture(scope="module")
def run(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "a"
    olid_hf(*command, "--output", folder)
    return folder


def out_of_fold(folder):
    return list(csv.DictReader((folder / "out-of-fold-a.csv").read_text().splitlines()))


def test_the_folder_is_an_ensemble_that_has_learned(run):
    assert len(AutoModel.from_pretrained(run).members) == 5
    answers = pipeline("text-classification", model=str(run))(POSTS)
    assert [answer["label"] for answer in answers] == ["NOT", "OFF"]
    assert (run / "confusion-a.png").read_bytes().startswith(b"\x89PNG")
    assert "cnn-bilstm-attention" in (run / "README.md").read_text()


def test_it_is_stored_in_16_bits_as_it_was_scored_with_one_table(run):
    saved = load_file(run / "model.safetensors")
    assert {weights.dtype.name for weights in saved.values()} == {"float16"}
    assert sum("embeddings" in name for name in saved) == 1
    fold, member = (
        AutoModel.from_pretrained(run / "folds/fold-3"),
        AutoModel.from_pretrained(run).members[3],
    )
    for name, weights in fold.state_dict().items():
        assert member.state_dict()[name].equal(weights), name


def test_the_command_and_a_pipeline_agree(run):
    printed = olid_hf("predict", "--model", run, "--format", "jsonl", *POSTS)
    lines = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    answers = pipeline("text-classification", model=str(run))(POSTS)
    for line, answer in zip(lines, answers, strict=True):
        assert line["subtask_a"] == answer["label"]
        assert line["scores"][answer["label"]] == pytest.approx(answer["score"], abs=1e-4)


def test_the_record_scores_every_row_once_by_the_fold_that_held_it_out(run):
    rows, record = out_of_fold(run), read_json(run / "record-a.json")
    assert [row["id"] for row in rows] == [row["id"] for row in toy_rows()]
    true, decided = ([row[column] for row in rows] for column in ("true", "label"))
    assert record["cv"]["macro_f1"] == pytest.approx(f1_score(true, decided, average="macro"))
    assert record["test"] is None

    fold = run / "folds" / f"fold-{rows[0]['fold']}"
    inputs = AutoTokenizer.from_pretrained(fold)(toy_rows()[0]["text"], return_tensors="pt")
    probabilities = AutoModel.from_pretrained(fold)(**inputs).logits.softmax(-1)
    assert float(rows[0]["OFF"]) == pytest.approx(probabilities[0, 1].item(), abs=1e-5)


def test_the_record_names_its_training_its_vectors_and_no_local_folder(run, vectors):
    record = read_json(run / "record-a.json")
    assert record["precision"] in ("bfloat16", "float32")
    assert len(record["last_epochs"]) == 5
    assert all(1 <= epoch <= record["settings"]["epochs"] for epoch in record["last_epochs"])
    assert record["vectors"]["words"] == "vectors.txt"
    for name in ("record-a.json", "config.json", "run.json", "README.md"):
        assert str(vectors.parent.parent) not in (run / name).read_text()


def test_a_killed_run_resumes_to_the_same_weights(run, command, tmp_path):
    arguments = [*command, "--output", str(tmp_path)]
    process = subprocess.Popen([sys.executable, "-m", "olid_hf", *arguments])
    while not (tmp_path / "folds" / "fold-1.partial").exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.kill()
    process.wait()
    first = tmp_path / "folds" / "fold-0" / "model.safetensors"
    written = first.stat().st_mtime_ns
    assert not (tmp_path / "model.safetensors").exists()

    assert "fold-0: already done" in olid_hf(*arguments)
    assert first.stat().st_mtime_ns == written
    assert (tmp_path / "model.safetensors").read_bytes() == (run / "model.safetensors").read_bytes()
    assert not list(tmp_path.rglob("*.partial"))


def test_a_different_run_is_not_overwritten(run, command):
    with pytest.raises(OlidError, match="different run: seed was 0, not 1"):
        olid_hf(*command, "--output", run, "--seed", 1)


def test_a_folder_of_other_files_is_not_used(command, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(OlidError, match="holds other files"):
        olid_hf(*command, "--output", tmp_path)


def test_a_run_from_a_newer_release_says_to_upgrade(run, command, tmp_path):
    shutil.copy(run / "run.json", tmp_path)
    (tmp_path / "run.json").write_text('{"format_version": 999}')
    with pytest.raises(OlidError, match="Upgrade"):
        olid_hf(*command, "--output", tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("bilstm --vectors missing.txt", "no vectors file at missing.txt"),
        ("bert --vectors glove.6B", "bert has no use for --vectors"),
        ("bert --subtask all", "one head"),
        ("bert --peephole", "no peephole cell"),
        ("lstm", "no recipe 'lstm'. Choose from: bilstm"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(options, message, labelled, tmp_path):
    with pytest.raises(OlidError, match=message):
        olid_hf("train", *options.split(), "--input", labelled, "--output", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_too_few_of_a_class_is_explained(tmp_path):
    few = write_rows(tmp_path / "few.csv", toy_rows(8))
    with pytest.raises(OlidError, match=r"only 4 NOT and 4 OFF .* at least 5 of each class"):
        olid_hf("train", "fine-tune", "--input", few, "--output", tmp_path / "run")


def test_an_id_cannot_act_as_a_formula(encoder, tmp_path):
    rows = [row | {"id": f"=A{index}"} for index, row in enumerate(toy_rows(20))]
    options = ["--input", write_rows(tmp_path / "ids.csv", rows), "--fits", 1]
    olid_hf("train", "bert", "--encoder", encoder, *options, "--output", tmp_path / "run")
    assert {row["id"][:3] for row in out_of_fold(tmp_path / "run")} == {"'=A"}


def test_two_processes_write_one_run_and_count_each_row_once(command, tmp_path):
    # 121 rows do not divide between two processes, so the last batch is padded with repeats.
    odd = write_rows(tmp_path / "odd.csv", toy_rows(121))
    launch = "--multi_gpu --num_processes 2 --num_machines 1 --main_process_ip 127.0.0.1"
    arguments = [*command, "--input", str(odd), "--output", str(tmp_path / "run")]
    result = subprocess.run(
        [
            *(sys.executable, "-m", "accelerate.commands.launch", *launch.split()),
            *("-m", "olid_hf", *arguments),
        ],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Level A macro-F1") == 1
    record = read_json(tmp_path / "run" / "record-a.json")
    assert "2 processes" in record["hardware"]
    assert np.sum(record["cv"]["confusion"]) == 121
    assert [row["id"] for row in out_of_fold(tmp_path / "run")] == [f"{n:03}" for n in range(121)]
    assert record["cv"]["macro_f1"] > 0.9


def test_a_run_that_an_earlier_release_began_keeps_its_vocabulary(command, run, tmp_path):
    first = shutil.copytree(run / "folds" / "fold-0", tmp_path / "folds" / "fold-0")
    shutil.copy(run / "run.json", tmp_path)
    settings, words = read_json(first / "tokenizer_config.json"), read_json(first / "vocab.json")
    del settings["by_dictionary"]
    words[-1] = "anoldword"
    write_json(first / "tokenizer_config.json", settings)
    write_json(first / "vocab.json", words)
    olid_hf(*command, "--output", tmp_path)
    assert read_json(tmp_path / "vocab.json") == words
    assert not AutoTokenizer.from_pretrained(tmp_path).by_dictionary
    assert AutoModel.from_pretrained(tmp_path).config.tie_word_embeddings
