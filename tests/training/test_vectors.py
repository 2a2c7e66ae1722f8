import tracemalloc
import zipfile

import numpy as np
import pytest
from tiny import WORDS, tiny_checkpoint
from transformers import AutoModel

from olid_hf import OlidError
from olid_hf.training import vectors as vector_sources
from olid_hf.training.vectors import build_word_table, read_vectors

TABLE = {"you": [1.0, 2.0], "café": [3.0, -4.0], "\x85": [0.5, 0.5]}
LINES = "".join(f"{word} {first} {second}\n" for word, (first, second) in TABLE.items())
BINARY = b"3 2\n" + b"".join(
    f"{word} ".encode() + np.array(row, "<f4").tobytes() + b"\n" for word, row in TABLE.items()
)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", LINES.encode()),
        ("word2vec.vec", f"3 2\n{LINES}".encode()),
        ("windows.txt", ("\ufeff" + LINES.replace("\n", " \r\n\r\n")).encode()),
        ("tabs.txt", LINES.replace(" ", "\t").encode()),
        ("word2vec.bin", BINARY),
    ],
)
def test_each_format_gives_the_same_vectors(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    vectors = read_vectors(tmp_path / name, {*TABLE, "absent"}, 2)
    assert {word: row.tolist() for word, row in vectors.items()} == TABLE


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("cut.txt", b"you 1 2\nme 3", "line 2 is too short"),
        ("cut.bin", BINARY[:-5], "ends early"),
        ("prose.txt", b"you are here\n", "not a whole GloVe"),
        ("fake.zip", b"you 1 2\n", "not a whole GloVe"),
        ("other.txt", b"du 1 2\n", "none of the words"),
    ],
)
def test_a_bad_file_is_named(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(OlidError, match=f"{name}.*{message}"):
        read_vectors(tmp_path / name, {"you"}, 2)


def test_unwanted_rows_are_never_held(tmp_path):
    path = tmp_path / "large.txt"
    path.write_text("".join(f"w{index}{' 0.12345' * 100}\n" for index in range(10_000)))
    tracemalloc.start()
    read_vectors(path, {"w9999"}, 100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 10


def test_glove_is_read_from_the_hubs_zip(glove_subset, emoji_vectors, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "glove.twitter.27B.zip", "w") as archive:
        archive.writestr("glove.twitter.27B.50d.txt", "stupid" + " 1" * 50)
        archive.write(glove_subset, "glove.twitter.27B.25d.txt")
    served = {("stanfordnlp/glove", "glove.twitter.27B.zip"): archive.filename}
    monkeypatch.setattr(vector_sources, "hf_hub_download", lambda *key: served[key])

    table = build_word_table(["Stupid day 😍 qzxqzx"], "paper1", "glove.twitter.27B", 25, True)
    vector = dict(zip(table.words, table.vectors, strict=True))
    assert table.coverage == 0.75
    assert np.linalg.norm(table.vectors[1:], axis=1) == pytest.approx(1, abs=1e-5)
    assert table.words.index("😍") in table.emoji_ids
    # Words that the training text lacks keep their vectors.
    assert vector["stupid"] @ vector["dumb"] > vector["stupid"] @ vector["government"]
    assert vector["😍"] @ vector["😘"] > vector["😍"] @ vector["🚂"]

    with pytest.raises(OlidError, match=r"Could not download glove\.6B\.zip.*--vectors"):
        vector_sources.word_vectors("glove.6B", ["day"], 100)


def test_an_encoders_table_keeps_the_distances_of_its_embeddings(tmp_path):
    folder = tiny_checkpoint("bert", tmp_path)
    words = [word for word in WORDS if word.isalpha()]
    vectors = vector_sources.word_vectors(str(folder), words, 8)
    own = AutoModel.from_pretrained(folder).get_input_embeddings().weight.detach().numpy()
    expected = np.linalg.norm(own[WORDS.index("idiot")] - own[WORDS.index("day")])
    assert np.linalg.norm(vectors["idiot"] - vectors["day"]) == pytest.approx(expected, rel=1e-3)
