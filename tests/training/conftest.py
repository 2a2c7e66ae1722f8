import pytest
from tiny import tiny_checkpoint
from toy_corpus import toy_rows, write_rows, write_vectors
from transformers.utils import logging


@pytest.fixture(scope="session")
def labelled(tmp_path_factory):
    return write_rows(tmp_path_factory.mktemp("toy") / "labels.csv", toy_rows())


@pytest.fixture(scope="session")
def vectors(tmp_path_factory):
    return write_vectors(tmp_path_factory.mktemp("toy") / "vectors.txt")


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return tiny_checkpoint("bert", tmp_path_factory.mktemp("toy") / "encoder")


@pytest.fixture(autouse=True)
def _restore_logging():
    yield
    logging.set_verbosity_warning()
