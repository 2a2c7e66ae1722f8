import pytest
from keyword_model import keyword_checkpoint

from olid_hf import Classifier


@pytest.fixture
def folder(tmp_path):
    return keyword_checkpoint(tmp_path / "model")


@pytest.fixture
def classifier(folder):
    return Classifier(folder)
