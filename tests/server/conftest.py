import pytest
from keyword_model import keyword_checkpoint

from olid_hf import Classifier


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return Classifier(keyword_checkpoint(tmp_path_factory.mktemp("model")))
