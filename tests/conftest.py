import os
from pathlib import Path

import pytest

os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


@pytest.fixture(autouse=True)
def _same_environ_object(monkeypatch):
    # `Dataset.map(num_proc=...)` rebinds it to a copy, whose changes Rich would no longer see.
    monkeypatch.setattr(os, "environ", os.environ)


def _path_from(variable):
    if not os.environ.get(variable):
        pytest.skip(f"needs real data: set {variable}")
    return os.environ[variable]


@pytest.fixture(scope="session")
def olid_dir():
    return _path_from("OLID_DATA_DIR")


@pytest.fixture(scope="session")
def emoji_vectors():
    return _path_from("OLID_EMOJI_VECTORS")


@pytest.fixture(scope="session")
def glove_subset():
    return _path_from("OLID_GLOVE_SUBSET")


@pytest.fixture(scope="session")
def cases_dir():
    return Path(__file__).parent / "cases"


@pytest.fixture(scope="session")
def corpora_dir():
    return _path_from("OLID_CORPORA_DIR")
