import hashlib
import shutil
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import datasets
import pytest
from datasets import load_dataset
from huggingface_hub import constants
from loopback import serve

import olid_hf
from olid_hf import OlidError
from olid_hf.data import catalogue
from olid_hf.data.catalogue import CORPORA

needs_release = pytest.mark.usefixtures("olid_dir")

COUNTS = {
    "subtask_a": {"NOT": (8840, 620), "OFF": (4400, 240)},
    "subtask_b": {"TIN": (3876, 213), "UNT": (524, 27)},
    "subtask_c": {"IND": (2407, 100), "GRP": (1074, 78), "OTH": (395, 35)},
    "hierarchical": {
        "NOT": (8840, 620),
        "UNT": (524, 27),
        "IND": (2407, 100),
        "GRP": (1074, 78),
        "OTH": (395, 35),
    },
}


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    return partial(load_dataset, "olid_hf", cache_dir=str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def no_local_copy(tmp_path, monkeypatch):
    monkeypatch.delenv("OLID_DATA_DIR", raising=False)
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", tmp_path / "assets")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)


@needs_release
@pytest.mark.parametrize("config", COUNTS)
def test_labels_come_in_order_and_in_the_published_numbers(load, config):
    splits = load(config)
    assert list(splits) == ["train", "test"]
    for index, split in enumerate(splits.values()):
        names = split.features["label"].names
        assert names == list(COUNTS[config])
        found = Counter(names[label] for label in split["label"][:])
        assert found == {name: counts[index] for name, counts in COUNTS[config].items()}


@needs_release
@pytest.mark.parametrize(
    ("config", "split", "sha256"),
    [
        ("subtask_a", "train", "e5bb0551952b315246bb752920dd209efcb1e941e26e9c94752a861cbf81c410"),
        ("subtask_a", "test", "213f0c3900af2a033bfa0e748349e394a171faf93a8d86a3b09d996e4190d255"),
        ("subtask_b", "test", "ea8873058a6a92a894f2ddecb4ba701b211ba0eb9db1b55c14b48b528a957506"),
        ("subtask_c", "test", "c3278dd013b297cc0b4693d908ffd149e7f07e792b027a3a0c5071a9db8834d2"),
    ],
)
def test_texts_are_the_releases(load, config, split, sha256):
    texts = load(config, split=split)["text"][:]
    assert hashlib.sha256("\n".join(texts).encode()).hexdigest() == sha256


@needs_release
@pytest.mark.parametrize(
    ("config", "label", "macro_f1", "accuracy"),
    [
        ("subtask_a", "NOT", 0.4189, 0.7209),
        ("subtask_a", "OFF", 0.2182, 0.2791),
        ("subtask_b", "TIN", 0.4702, 0.8875),
        ("subtask_b", "UNT", 0.1011, 0.1125),
        ("subtask_c", "GRP", 0.1787, 0.3662),
        ("subtask_c", "IND", 0.2130, 0.4695),
        ("subtask_c", "OTH", 0.0941, 0.1643),
    ],
)
def test_constant_baselines_score_as_published(load, config, label, macro_f1, accuracy):
    test = load(config, split="test")
    truth, guess = test["label"][:], test.features["label"].str2int(label)
    scores = olid_hf.MacroF1().compute(predictions=[guess] * len(truth), references=truth)
    assert round(scores["macro_f1"], 4) == macro_f1
    assert round(truth.count(guess) / len(truth), 4) == accuracy


@needs_release
@pytest.mark.parametrize("split", ["train", "test"])
def test_the_hierarchy_holds_the_three_subtasks(load, split):
    whole = load("hierarchical", split=split)
    columns = ["subtask_a", "subtask_b", "subtask_c"]
    assert whole.column_names == ["id", "text", *columns, "label"]
    rows = whole.to_list()
    assert {(*(row[column] for column in columns), row["label"]) for row in rows} == {
        (0, None, None, 0),
        (1, 1, None, 1),
        (1, 0, 0, 2),
        (1, 0, 1, 3),
        (1, 0, 2, 4),
    }
    for column in columns:
        assert load(column, split=split).to_list() == [
            {"id": row["id"], "text": row["text"], "label": row[column]}
            for row in rows
            if row[column] is not None
        ]


@needs_release
def test_slices_and_streams_give_the_same_rows(load):
    test = load("subtask_c", split="test")
    assert load("subtask_c", split="test[10:20]").to_list() == test.to_list()[10:20]
    stream = load("subtask_c", split="test", streaming=True)
    assert stream.features == test.features
    assert list(stream) == test.to_list()


@pytest.mark.usefixtures("no_local_copy")
def test_the_release_is_downloaded_and_then_works_with_no_network(olid_dir, tmp_path, monkeypatch):
    load = partial(load_dataset, "olid_hf", split="test", cache_dir=str(tmp_path))
    (tmp_path / "host" / catalogue.CORPORA["olid"].repository).mkdir(parents=True)
    (
        tmp_path / "host" / catalogue.CORPORA["olid"].repository / catalogue.CORPORA["olid"].commit
    ).symlink_to(olid_dir)
    with serve(partial(SimpleHTTPRequestHandler, directory=tmp_path / "host")) as address:
        monkeypatch.setattr(catalogue, "FILE_HOST", address)
        assert len(load("subtask_b")) == 240
    assert len(load("subtask_c")) == 213
    assert len(list(load("subtask_c", streaming=True))) == 213


@pytest.mark.usefixtures("no_local_copy")
@pytest.mark.parametrize("streaming", [False, True])
def test_no_network_names_the_file_and_the_way_out(tmp_path, monkeypatch, streaming):
    with serve(SimpleHTTPRequestHandler) as stopped:
        monkeypatch.setattr(catalogue, "FILE_HOST", stopped)
    with pytest.raises(OlidError, match=r"download olid-training-v1\.0\.tsv.*OLID_DATA_DIR"):
        load_dataset("olid_hf", "subtask_a", cache_dir=str(tmp_path), streaming=streaming)


@pytest.mark.parametrize("setting", ["data_dir", "OLID_DATA_DIR"])
@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (Path.unlink, "missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:-10]), "cut or altered"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b"UNT", b"TIN")), "altered"),
    ],
    ids=["missing", "cut", "altered"],
)
def test_the_cache_does_not_hide_a_damaged_file(
    load, olid_dir, tmp_path, monkeypatch, setting, damage, fault
):
    copy = shutil.copytree(olid_dir, tmp_path / "olid", copy_function=shutil.copyfile)
    if setting == "data_dir":
        load = partial(load, data_dir=str(copy))
    else:
        monkeypatch.setenv(setting, str(copy))
    assert len(load("subtask_b", split="test")) == 240
    damage(copy / "labels-levelb.csv")
    with pytest.raises(OlidError, match=rf"labels-levelb\.csv is .*{fault}.*unset {setting}"):
        load("subtask_b")


def test_other_pins_get_another_cache(tmp_path, monkeypatch):
    def cache_dir():
        return datasets.load_dataset_builder("olid_hf", cache_dir=str(tmp_path)).cache_dir

    before = cache_dir()
    assert cache_dir() == before
    monkeypatch.setitem(
        catalogue.CORPORA["olid"].splits["train"], "olid-training-v1.0.tsv", "0" * 64
    )
    assert cache_dir() != before


def test_data_files_are_refused_not_ignored(load):
    with pytest.raises(OlidError, match="data_dir="):
        load("subtask_a", data_files=__file__)


def test_every_corpus_of_the_catalogue_is_a_config_with_its_credit_and_terms():
    for name, corpus in CORPORA.items():
        info = datasets.load_dataset_builder("olid_hf", name).info
        assert corpus.credit in info.description
        assert info.license == corpus.terms


@pytest.mark.parametrize("name", ["hatexplain", "toxic-spans-test", "civil-comments"])
def test_a_corpus_keeps_its_shares_its_spans_and_what_it_leaves_unknown(
    name, corpora_dir, tmp_path
):
    ((split, posts),) = datasets.load_dataset("olid_hf", name, cache_dir=str(tmp_path)).items()
    rows = CORPORA[name].rows(split)
    assert len(posts) == len(rows)
    for post, row in zip(posts.select(range(300)), rows, strict=False):
        assert post["label"] == {"NOT": 0, "OFF": 1, None: None}[row.get("subtask_a")]
        share = row.get("probabilities", {}).get("identity_attack")
        assert post.get("identity_attack") == (share if share is None else pytest.approx(share))
        spans = [(span["start"], span["end"]) for span in post.get("spans") or ()]
        assert spans == [tuple(span[:2]) for span in row.get("spans", ())]
