import pytest
from keyword_model import keyword_checkpoint

from olid_hf import Classifier


@pytest.fixture
def save(tmp_path):
    def write(content, name="posts.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return tmp_path / name

    return write


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return Classifier(keyword_checkpoint(tmp_path_factory.mktemp("model")))
