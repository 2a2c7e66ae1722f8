import json
import sys
from unittest.mock import Mock

import hf_xet
import pytest
import torch
from huggingface_hub import EvalResult, ModelCard, ModelCardData, constants
from stand_in_hub import Repo, stand_in_hub
from tiny import tiny_checkpoint, tiny_model, tiny_tokenizer
from transformers import AutoModel, AutoTokenizer, Trainer, TrainingArguments
from transformers.dynamic_module_utils import get_imports

from olid_hf import Classifier
from olid_hf.cli.app import main
from olid_hf.publishing.hub import push_checkpoint

REPO = "someone/model"
CARD = "---\ntags:\n- olid\n---\n# Scores\n"


@pytest.fixture
def hub(tmp_path):
    with stand_in_hub(tmp_path / "home") as hub:
        yield hub


@pytest.fixture
def run(tmp_path):
    folder = tiny_checkpoint("ensemble", tmp_path / "run")
    (folder / "README.md").write_text(CARD)
    (folder / "confusion-a.png").write_bytes(b"picture")
    (folder / "folds").mkdir()
    for name in ["folds/state.pt", "optimizer.pt", "run.json", "out-of-fold-a.csv", "notes.py"]:
        (folder / name).write_text("stays behind")
    return folder


@pytest.fixture
def olid_hf_push(monkeypatch, capsys):
    def push(*arguments):
        monkeypatch.setattr(sys, "argv", ["olid-hf", "push", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, capsys.readouterr()

    return push


def files(hub):
    return hub.repos["model", REPO].files


@pytest.mark.parametrize("route", ["command", "push_to_hub"])
def test_one_commit_holds_what_is_needed_and_nothing_else(hub, run, olid_hf_push, route):
    if route == "command":
        status, output = olid_hf_push(run, REPO)
        assert (status, output.out.splitlines()[-1]) == (0, f"Pushed to {hub.url}/{REPO}")
    else:
        AutoModel.from_pretrained(run).push_to_hub("model")
    repo = hub.repos["model", REPO]
    assert (repo.commits, repo.private) == (1, False)
    assert {name for name in repo.files if not name.endswith(".py")} == {
        "README.md",
        "config.json",
        "confusion-a.png",
        "model.safetensors",
        "tokenizer_config.json",
        "vocab.json",
    }
    assert {"ensemble.py", "word_tokenizer.py"} < set(repo.files)
    assert b"# Scores" in repo.files["README.md"]
    assert b"stays behind" not in repo.files.values()


@pytest.mark.parametrize("name", ["ensemble", "hierarchical-ensemble", "bert-ensemble", "bert"])
def test_no_local_path_is_pushed(hub, tmp_path, name):
    model = tiny_model(name)
    config = model.config
    while config:
        config.name_or_path = str(tmp_path / "encoder")
        config = getattr(config, "member_config", None) or getattr(config, "encoder_config", None)
    model.save_pretrained(tmp_path / "run")
    tiny_tokenizer(name).save_pretrained(tmp_path / "run")
    push_checkpoint(tmp_path / "run", REPO)
    assert not [name for name, content in files(hub).items() if bytes(tmp_path) in content]


@pytest.mark.parametrize(
    ("name", "needs"),
    [
        ("student", set()),
        ("hierarchical-ensemble", set()),
        ("ensemble", {"ekphrasis", "emoji", "nltk", "wordfreq", "wordsegment"}),
    ],
)
def test_pushed_code_needs_only_the_packages_that_the_manual_lists(hub, tmp_path, name, needs):
    push_checkpoint(tiny_checkpoint(name, tmp_path / "run"), REPO)
    code = b"\n".join(content for file, content in files(hub).items() if file.endswith(".py"))
    (tmp_path / "code.py").write_bytes(code)
    given = {"torch", "transformers", "safetensors", *sys.stdlib_module_names}
    assert set(get_imports(tmp_path / "code.py")) - given == needs


def test_a_dry_run_lists_the_commit_and_needs_no_hub(hub, run, olid_hf_push, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delenv("HF_TOKEN")
        status, output = olid_hf_push(run, REPO, "--dry-run")
    assert (status, hub.requests) == (0, 0)
    push_checkpoint(run, REPO)
    assert [line.split() for line in output.out.splitlines()[:-1]] == [
        [f"{len(content):,}", name] for name, content in files(hub).items()
    ]


def test_private_means_private(hub, run, olid_hf_push):
    assert olid_hf_push(run, REPO, "--private")[0] == 0
    assert hub.repos["model", REPO].private

    public = hub.repos["model", "someone/open"] = Repo("someone/open", private=False)
    status, output = olid_hf_push(run, "someone/open", "--private")
    assert (status, public.commits) == (1, 0)
    assert "someone/open exists and is public" in output.err


@pytest.mark.parametrize(
    ("token", "repo", "message"),
    [
        ("", REPO, "No Hugging Face token was found. Run `hf auth login`"),
        ("another", REPO, "did not accept the token (401: Invalid credentials)"),
        (None, "others/model", "refused to write to others/model (403: You have no rights"),
        (None, "a/b/c", "'a/b/c' cannot name a repository"),
    ],
)
def test_a_refusal_is_explained(hub, run, olid_hf_push, monkeypatch, token, repo, message):
    if token is not None:
        monkeypatch.setenv("HF_TOKEN", token)
    status, output = olid_hf_push(run, repo)
    assert (status, hub.repos) == (1, {})
    assert message in output.err


def test_offline_mode_is_explained(hub, run, olid_hf_push, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert "while HF_HUB_OFFLINE is set" in olid_hf_push(run, REPO)[1].err


@pytest.mark.parametrize(
    ("route", "fault", "message"),
    [
        ("create", "hang up", "The connection to the Hub broke"),
        ("lfs_upload", "hang up", "The connection to the Hub broke"),
        ("commit", "hang up", "The connection to the Hub broke"),
        ("lfs_upload", 403, f"The Hub refused to write to {REPO}"),
        ("validate", 400, "Invalid metadata in README.md"),
        ("validate", "outage page", "Push again later"),
        ("commit", 503, "Push again later"),
    ],
)
def test_a_failed_push_leaves_nothing_and_a_second_succeeds(
    hub, run, olid_hf_push, monkeypatch, route, fault, message
):
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # between the client's own retries
    hub.faults[route] = fault
    status, output = olid_hf_push(run, REPO)
    assert status == 1
    assert message in output.err
    assert not any(repo.files for repo in hub.repos.values())

    hub.faults.clear()
    assert olid_hf_push(run, REPO)[0] == 0
    assert files(hub)["model.safetensors"] == (run / "model.safetensors").read_bytes()


def test_a_later_push_removes_what_would_shadow_it(hub, run, tmp_path):
    student = tiny_checkpoint("student", tmp_path / "student")
    (student / "model.onnx").write_bytes(b"graph")
    push_checkpoint(student, REPO)
    assert {"model.onnx", "tokenizer.json"} < set(files(hub))
    files(hub)["LICENSE"] = b"the owner's"
    push_checkpoint(run, REPO)
    assert {"model.onnx", "tokenizer.json", "LICENSE"} & set(files(hub)) == {"LICENSE"}


@pytest.mark.parametrize("change", ["weights", "offsets", "one fold"])
def test_the_card_and_the_graph_stay_behind_once_the_model_changes(hub, run, change):
    (run / "model.onnx").write_bytes(b"graph")
    model = AutoModel.from_pretrained(run)
    if change == "weights":
        torch.nn.init.ones_(model.members[1].head.bias)
    elif change == "offsets":
        model.config.class_offsets["OFF"] += 1
    else:
        model = model.member(1)
    model.push_to_hub(REPO)
    assert {"model.onnx", "confusion-a.png", "vocab.json"} & set(files(hub)) == {"vocab.json"}
    assert b"# Scores" not in files(hub)["README.md"]


def test_a_model_from_the_hub_is_pushed_on_whole(hub, run):
    push_checkpoint(run, "someone/first")
    AutoModel.from_pretrained("someone/first").push_to_hub(REPO, tags=["copy"], private=True)
    first = hub.repos["model", "someone/first"].files
    assert [name for name in first if first[name] != files(hub)[name]] == ["README.md"]
    assert ModelCard(files(hub)["README.md"].decode()).data.tags == ["olid", "copy"]


def test_a_model_built_in_memory_and_its_tokenizer_each_bring_their_code(hub):
    with pytest.warns(UserWarning, match="no tokenizer"):
        tiny_model("cnn-bilstm").push_to_hub(REPO)
    tiny_tokenizer("cnn-bilstm").push_to_hub(REPO)
    assert {"cnn_bilstm.py", "word_tokenizer.py"} < set(files(hub))
    assert "AutoTokenizer" in json.loads(files(hub)["tokenizer_config.json"])["auto_map"]


def test_saving_with_push_to_hub_brings_the_code(hub, tmp_path):
    tiny_model("student").save_pretrained(tmp_path / "saved", push_to_hub=True, repo_id=REPO)
    assert "windowed.py" in files(hub)


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (hf_xet.XetAuthenticationError("Authentication error: expired"), "hf auth login"),
        (ConnectionError("HTTP status client error (401 Unauthorized)"), "hf auth login"),
        (hf_xet.XetAuthenticationError("Authentication error: 403 Forbidden"), "refused to write"),
    ],
)
def test_a_refusal_by_xet_is_explained(hub, run, olid_hf_push, monkeypatch, error, message):
    monkeypatch.setattr("huggingface_hub.HfApi.preupload_lfs_files", Mock(side_effect=error))
    assert message in olid_hf_push(run, REPO)[1].err


@pytest.mark.parametrize("route", ["command", "push_to_hub"])
@pytest.mark.parametrize(("tag", "text_stays"), [("olid-hf", False), ("handwritten", True)])
def test_new_weights_take_the_old_scores_away(hub, run, tmp_path, route, tag, text_stays):
    result = EvalResult("text-classification", "olid", "OLID", "f1", 0.777)
    data = ModelCardData(model_name="old", license="mit", tags=[tag], eval_results=[result])
    (run / "README.md").write_text(f"---\n{data.to_yaml()}\n---\n# The old text\n")
    push_checkpoint(run, REPO)
    other = tiny_checkpoint("student", tmp_path / "other")
    if route == "command":
        push_checkpoint(other, REPO)
    else:
        AutoModel.from_pretrained(other).push_to_hub(REPO)
    card = files(hub)["README.md"].decode()
    assert ("0.777" in card, "license: mit" in card) == (False, True)
    assert ("The old text" in card) == text_stays
    assert "confusion-a.png" not in files(hub)


@pytest.mark.parametrize("earlier_push", [False, True])
@pytest.mark.parametrize("name", ["student", "cnn-bilstm"])
def test_a_tokenizer_that_the_user_pushed_stays(hub, tmp_path, name, earlier_push):
    folder = tiny_checkpoint(name, tmp_path / "run")
    if earlier_push:
        push_checkpoint(folder, REPO)
    model, tokenizer = AutoModel.from_pretrained(folder), tiny_tokenizer(name)
    tokenizer.add_tokens(["newword"])
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    tokenizer.push_to_hub(REPO)
    model.push_to_hub(REPO)
    assert "newword" in AutoTokenizer.from_pretrained(REPO).get_vocab()

    # It does not fit the smaller table of the model as it was.
    AutoModel.from_pretrained(folder).push_to_hub(REPO)
    assert "newword" not in AutoTokenizer.from_pretrained(REPO).get_vocab()


@pytest.mark.filterwarnings("error:.*olid-hf export")
def test_a_graph_that_is_not_of_the_weights_is_exported_again(hub, tmp_path):
    folder = tiny_checkpoint("student", tmp_path / "run")
    (folder / "model.onnx").write_bytes(b"graph")
    push_checkpoint(folder, REPO)
    assert "model.onnx" in files(hub)
    expected = Classifier(tiny_checkpoint("student", folder)).predict("thanks")[0].scores
    assert Classifier(REPO).predict("thanks")[0].scores == pytest.approx(expected, abs=1e-5)


def test_without_the_package_the_stock_call_pushes_the_model_and_its_code(hub, run, monkeypatch):
    monkeypatch.setitem(sys.modules, "olid_hf.publishing.hub", None)
    AutoModel.from_pretrained(run).push_to_hub(REPO)
    assert {"model.safetensors", "ensemble.py", "vocab.json"} - set(files(hub)) == {"vocab.json"}


def test_saving_with_a_push_replaces_the_old_card_as_a_push_does(hub, run, tmp_path):
    (run / "README.md").write_text(CARD.replace("- olid", "- olid-hf"))
    push_checkpoint(run, REPO)
    model = AutoModel.from_pretrained(run)
    with torch.no_grad():
        model.members[0].head.bias += 1
    model.save_pretrained(tmp_path / "changed", push_to_hub=True, repo_id=REPO)
    assert (tmp_path / "changed" / "model.safetensors").exists()
    assert "# Scores" not in ModelCard.load(REPO).text
    pushed = AutoModel.from_pretrained(REPO)
    assert torch.equal(pushed.members[0].head.bias, model.members[0].head.bias)


def test_a_push_during_training_has_the_code_that_its_config_names(hub, tmp_path):
    tokenizer = tiny_tokenizer("student")
    arguments = TrainingArguments(
        tmp_path / "run", max_steps=1, save_steps=1, push_to_hub=True, hub_model_id=REPO
    )
    posts = [{**tokenizer("you idiot"), "labels": 1}]
    Trainer(tiny_model("student"), arguments, train_dataset=posts).train()
    assert {"config.json", "windowed.py", "base.py"} <= hub.repos["model", REPO].files.keys()
