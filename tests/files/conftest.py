import pytest


@pytest.fixture
def save(tmp_path):
    def write(content, name="posts.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return tmp_path / name

    return write
