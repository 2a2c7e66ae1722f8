"""The page's routes and marks, without a browser."""

import gzip
import re
from pathlib import Path

import httpx
import pandas
import pytest
from keyword_model import keyword_checkpoint, moderation_checkpoint
from serving import served

from olid_hf import Classifier, Policy, label_file
from olid_hf.files.labelled import read_labelled
from olid_hf.inference.policy import Thresholds
from olid_hf.moderation.page import queue
from olid_hf.moderation.page.advice import reworded
from olid_hf.moderation.page.app import create_page
from olid_hf.moderation.page.marking import parts

ROOT = Path(__file__).parents[2]
CASES = ROOT / "tests/cases/files"
FRAME = pandas.DataFrame({"id": [7, 8], "text": ["you idiot", "@a fine day"]})
WRITERS = {
    "posts.csv": lambda path: FRAME.to_csv(path, sep=";", index=False),
    "posts.xlsx": lambda path: FRAME.to_excel(path, index=False),
    "posts.json": lambda path: FRAME.to_json(path, orient="records"),
    "posts.jsonl.gz": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "posts.parquet": FRAME.to_parquet,
    "posts.txt": lambda path: path.write_text("\n".join(FRAME.text)),
}


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return Classifier(moderation_checkpoint(tmp_path_factory.mktemp("m")), Policy(Thresholds(0.5)))


@pytest.fixture(scope="module")
def client(classifier, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("scratch")
    app = create_page(classifier, scratch, lambda: False)
    with served(app) as address, httpx.Client(base_url=address, timeout=60) as client:
        yield client
        assert not list(scratch.iterdir())


def upload(client, name, content, **reading):
    return client.put("/queues/q", params={"name": name} | reading, content=content).json()


def ask(client, route, **state):
    return client.post(
        f"/queues/q/{route}", json={"rules": client.get("/model").json()["rules"]} | state
    )


def download(client, kind, folder, **state):
    response = ask(client, kind, **state).raise_for_status()
    path = folder / response.headers["Content-Disposition"].partition("''")[2]
    path.write_bytes(response.content)
    return path


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_comes_back_and_feeds_fine_tuning(client, classifier, tmp_path, name):
    WRITERS[name](source := tmp_path / name)
    assert upload(client, name, source.read_bytes())["summary"] == "2 rows: 1 NOT, 1 OFF."
    untouched = download(client, "labelled", tmp_path)
    if untouched.suffix != ".xlsx":  # a workbook holds the time
        label_file(source, expected := tmp_path / f"expected{untouched.suffix}", classifier)
        assert untouched.read_bytes() == expected.read_bytes()

    corrected = download(client, "labelled", tmp_path, corrections={1: {"label": "OFF"}})
    assert [row["subtask_a"] for row in read_labelled(corrected)] == [None, "OFF"]
    [row] = read_labelled(
        download(client, "corrections", tmp_path, corrections={1: {"label": "OFF"}})
    )
    assert (row["text"], row["subtask_a"]) == ("@a fine day", "OFF")


def test_a_files_own_labels_are_kept(client, tmp_path):
    upload(client, "posts.csv", "text,label\nidiot,removed\n")
    path = download(client, "labelled", tmp_path, corrections={0: {"label": "NOT"}})
    [row] = pandas.read_csv(path).to_dict("records")
    assert (row["label"], row["reviewed_label"]) == ("removed", "NOT")


def test_nested_fields_are_offered_and_bad_rows_reported(client):
    content = '{"data": {"said": "idiot \\ud83d"}}\nbroken\n' * 30
    assert upload(client, "a.jsonl", content, skip_bad_rows=True)["columns"] == [
        "data",
        "data.said",
    ]
    answer = upload(client, "a.jsonl", content, skip_bad_rows=True, text_column="data.said")
    assert answer["summary"] == "30 rows: 30 OFF. Left out 30 bad rows."
    assert answer["warnings"][0].startswith("Left out a.jsonl, line 2")
    assert answer["warnings"][20:] == ["And 10 more."]
    last = ask(client, "posts", page=9).json()
    assert (last["page"], last["pages"], len(last["posts"])) == (1, 2, 10)


def test_no_advice_about_a_file_names_a_flag():
    readers = ("delimited", "json_rows", "parquet", "plain_lines", "reading", "rows", "text_lines")
    for name in (*readers, "workbook", "limits", "source"):
        code = (ROOT / f"olid_hf/files/{name}.py").read_text(encoding="utf-8")
        code = code.replace("{role}", "text").replace("format %s", "format csv")
        assert not re.findall(r"--\w.*", reworded(code, Path("posts.csv")))


@pytest.mark.parametrize("case", sorted(CASES.iterdir()), ids=lambda case: case.name)
def test_a_real_export_is_read_or_explained_by_its_own_name(client, case):
    answer = upload(client, case.name, case.read_bytes())
    assert ("error" in answer) != ("summary" in answer)
    for message in filter(None, [answer.get("error"), *answer["warnings"]]):
        assert case.name in message
        assert "scratch" not in message


def test_too_many_rows_are_refused_and_leave_no_queue(client, monkeypatch):
    monkeypatch.setattr(queue, "MAX_ROWS", 3)
    assert "at most 3 rows" in upload(client, "a.txt.gz", gzip.compress(b"a\n" * 4))["error"]
    assert ask(client, "posts").status_code == 404


def test_a_model_without_spans_marks_only_the_deciding_passage(tmp_path):
    classifier = Classifier(keyword_checkpoint(tmp_path))
    text = "damn " + "fine " * 300 + "idiot " + "well " * 300
    cut = parts(classifier, text, classifier.predict(text)[0])
    assert "".join(part.text for part in cut) == text
    assert [part for part in cut if part.is_marked] == [("idiot", True, True)]
    assert not cut[0].is_in_excerpt
