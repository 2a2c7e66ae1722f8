"""The page's routes and marks, without a browser."""

import gzip
import re
from pathlib import Path
from unittest.mock import Mock

import httpx
import pandas
import pytest
from keyword_model import keyword_checkpoint, moderation_checkpoint
from serving import served

from olid_hf import Classifier, Policy, label_file
from olid_hf.inference.classifier import MAX_CHARACTERS
from olid_hf.inference.policy import Thresholds
from olid_hf.server.page.app import create_page
from olid_hf.server.page.corrections import Correction
from olid_hf.server.page.marking import cut, read_and_mark
from olid_hf.server.page.views import model_view
from olid_hf.tables.labels import read_labelled
from olid_hf.tables.reading import read_rows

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
    app = create_page(classifier, scratch)
    with served(app) as address, httpx.Client(base_url=address, timeout=60) as client:
        yield client
        assert not list(scratch.iterdir())


def upload(client, name, content, **reading):
    """What is said as the file is read, with the first page if it could be."""
    answer = client.put("/queues/q", params={"name": name} | reading, content=content).json()
    if "error" in answer:
        return answer
    while client.post("/queues/q/scores").json()["scored"] < len(answer["keys"]):
        pass
    return answer | ask(client, "posts", corrections=answer["corrections"]).json()


def labelled_as(answer, position, label, *categories):
    return {answer["posts"][position]["key"]: {"label": label, "categories": categories}}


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
    answer = upload(client, name, source.read_bytes())
    assert answer["summary"] == "2 posts: 1 not offensive, 1 offensive."
    untouched = download(client, "labelled", tmp_path)
    if untouched.suffix != ".xlsx":  # a workbook holds the time
        label_file(source, expected := tmp_path / f"expected{untouched.suffix}", classifier)
        assert untouched.read_bytes() == expected.read_bytes()

    corrections = labelled_as(answer, 1, "OFF", "threat")
    corrected = download(client, "labelled", tmp_path, corrections=corrections)
    assert [row["subtask_a"] for row in read_labelled(corrected)] == [None, "OFF"]
    [row] = read_labelled(download(client, "corrections", tmp_path, corrections=corrections))
    own_id = "2" if name == "posts.txt" else "8"
    assert (row["id"], row["text"], row["subtask_a"]) == (own_id, "@a fine day", "OFF")

    # Uploaded again, it resumes, and its columns are replaced and not added a second time.
    columns = read_rows(corrected).columns
    answer = upload(client, corrected.name, corrected.read_bytes())
    assert answer["corrections"] == {
        key: {"label": "OFF", "categories": ["threat"], "is_removed": False} for key in corrections
    }
    changes = labelled_as(answer, 0, "NOT")
    again = download(client, "labelled", tmp_path, corrections=changes)
    assert (again, read_rows(again).columns) == (corrected, columns)
    assert [row["subtask_a"] for row in read_labelled(again)] == ["NOT", None]


def test_a_files_own_labels_are_kept_and_are_not_the_moderators(client, tmp_path):
    answer = upload(client, "posts.csv", "text,label,rule\nidiot,OFF,3\n")
    assert answer["lists"]["judged"] == 0
    path = download(client, "labelled", tmp_path, corrections=labelled_as(answer, 0, "NOT"))
    corrections = upload(client, path.name, path.read_bytes())["corrections"]
    path = download(client, "labelled", tmp_path, corrections=corrections)
    [row] = pandas.read_csv(path).to_dict("records")
    assert (row["label"], row["rule"], row["reviewed_label"]) == ("OFF", 3, "NOT")


@pytest.mark.parametrize("name", WRITERS)
def test_a_download_with_no_labels_gets_one_set_of_results(client, tmp_path, name):
    WRITERS[name](source := tmp_path / name)
    first = upload(client, name, source.read_bytes())
    path = download(client, "labelled", tmp_path)
    columns = read_rows(path).columns
    answer = upload(client, path.name, path.read_bytes())
    assert answer["posts"][1]["parts"][0][0] == "@a fine day"
    assert answer["keys"] == first["keys"]
    rows = read_rows(
        download(client, "labelled", tmp_path, corrections=labelled_as(answer, 0, "NOT"))
    )
    assert set(rows.columns) == {*columns, "label", *client.get("/model").json()["categories"]}
    assert [fields["action"] for _, fields in rows] == ["allow", "allow"]


def test_an_apostrophe_that_we_did_not_add_stays(client):
    assert upload(client, "a.csv", "text\n'@you\n")["posts"][0]["parts"][0][0] == "'@you"


def test_a_label_is_kept_under_the_posts_id_and_text(client):
    first = upload(client, "a.csv", "id,text\n1,idiot\n2,idiot\n3,fine\n")["keys"]
    newer = upload(client, "b.csv", "text,id\nidiot,4\nedited,3\nidiot,2\nidiot,1\n")["keys"]
    assert newer[2:] == [first[1], first[0]]
    assert not set(newer[:2]) & set(first)
    first = upload(client, "a.txt", "idiot\nidiot\n")["keys"]
    assert len(first) == 2
    assert upload(client, "b.txt", "new\nidiot\nidiot\n")["keys"][1:] == first


def test_labels_typed_into_a_download_are_read_or_reported_and_never_lost(client, tmp_path):
    answer = upload(client, "a.txt", "idiot\nb\nc\nd\ne\nf\n")
    path = download(client, "labelled", tmp_path, corrections=labelled_as(answer, 0, "NOT"))
    frame = pandas.read_csv(path, dtype=str)
    frame["label"] = ["NOT", "off", "Offensive", "no", "threat", "dunno"]
    answer = upload(client, path.name, frame.to_csv(index=False))
    [warning] = answer["warnings"]
    assert warning.startswith("a-labelled.csv, line 7 has labels that the page cannot read")
    path = download(client, "labelled", tmp_path, corrections=answer["corrections"])
    frame = pandas.read_csv(path, dtype=str, keep_default_na=False)
    assert list(frame.label) == ["NOT", "OFF", "OFF", "NOT", "OFF", "dunno"]
    assert list(frame.threat) == ["0", "", "", "", "1", ""]


@pytest.mark.parametrize(
    ("correction", "action"),
    [
        (Correction(label="OFF", categories=["profanity"]), "remove"),
        (Correction(label="NOT", categories=["profanity", "threat"]), "allow"),
        (Correction(label="OFF", categories=["threat", "self_harm"]), "review"),
        (Correction(label="NOT", categories=["self_harm"], is_removed=True), "remove"),
    ],
)
def test_a_moderators_decision_ends_the_review_unless_the_writer_is_at_risk(correction, action):
    assert correction.verdict(Policy.from_file("standard")).action == action


def test_a_removal_comes_back_with_the_file_and_teaches_nothing(client, tmp_path):
    answer = upload(client, "a.txt", "idiot\nbuy my book\n")
    corrections = labelled_as(answer, 0, "OFF") | {answer["keys"][1]: {"is_removed": True}}
    taught = read_labelled(download(client, "corrections", tmp_path, corrections=corrections))
    assert [row["text"] for row in taught] == ["idiot"]
    path = download(client, "labelled", tmp_path, corrections=corrections)
    assert list(pandas.read_csv(path).action) == ["remove", "remove"]
    again = upload(client, path.name, path.read_bytes())["corrections"]
    assert [(x["label"], x["is_removed"]) for x in again.values()] == [("OFF", False), (None, True)]


def test_a_label_that_is_deleted_from_a_download_is_taken_back(client, tmp_path):
    [key] = (answer := upload(client, "a.txt", "idiot\n"))["keys"]
    path = download(client, "labelled", tmp_path, corrections=labelled_as(answer, 0, "NOT"))
    content = pandas.read_csv(path).assign(label="").to_csv(index=False)
    assert client.put(f"/queues/q?name={path.name}", content=content).json()["corrections"] == {
        key: None
    }


def test_a_tab_from_before_a_change_of_policy_is_refused(client):
    assert client.get("/model", headers={"If-Match": "another"}).status_code == 412


def test_a_corrected_parquet_file_keeps_its_types(client, tmp_path):
    frame = FRAME.assign(seen=pandas.Timestamp("2020-01-02"), tags=[[1], [2, 3]])
    answer = upload(client, "posts.parquet", frame.to_parquet())
    path = download(client, "labelled", tmp_path, corrections=labelled_as(answer, 0, "NOT"))
    pandas.testing.assert_frame_equal(pandas.read_parquet(path)[frame.columns], frame)


def test_a_nested_post_has_the_id_beside_it(client, tmp_path):
    answer = upload(client, "a.jsonl", '{"id": 1, "data": {"id": "t1_x", "body": "idiot"}}\n')
    path = download(client, "corrections", tmp_path, corrections=labelled_as(answer, 0, "NOT"))
    assert [row["id"] for row in read_labelled(path)] == ["t1_x"]


def test_the_marks_are_the_classifiers_and_are_found_once(client, classifier, monkeypatch):
    calm = "and so on " * 200
    text = f"{calm}idiot {calm}stab {calm}"
    spans = classifier.predict(text, spans=True)[0].spans
    monkeypatch.setattr("olid_hf.server.page.queue.read_and_mark", spy := Mock(wraps=read_and_mark))
    answer = upload(client, "a.txt", f"{text}\n{calm}\na fine day\n")
    marked = [
        part
        for part, is_marked, _, is_shown in answer["posts"][0]["parts"]
        if is_marked and is_shown
    ]
    assert marked == [text[start:end] for start, end in spans] == ["idiot", "stab"]
    ask(client, "posts", shown="judged", corrections=labelled_as(answer, 0, "NOT"))
    assert spy.call_count == 1


def test_every_passage_of_a_long_post_is_shown():
    text = ("and so on " * 99 + "a passage ") * 8
    parts = cut(text, [], [(end - 10, end - 1) for end in range(1000, 8001, 1000)])
    assert "".join(part.text for part in parts) == text
    assert [x.text for x in parts if x.is_in_passage and x.is_in_excerpt] == ["a passage"] * 8
    assert sum(len(part.text) for part in parts if part.is_in_excerpt) < len(text) / 4


def test_posts_that_were_not_scored_wait_for_review_and_a_disclosure_is_shown(client):
    disclosure = "and so on " * 100 + "hopeless"
    answer = upload(client, "a.txt", f"спасибо\n{'a ' * MAX_CHARACTERS}\n{disclosure}\n")
    assert [(x["action"], x["rule"], len(x["notes"])) for x in answer["posts"]] == [
        ("review", "self_harm", 1),
        ("review", "language", 1),
        ("review", "too long", 1),
    ]
    assert "hopeless" in "".join(x for x, *_, is_shown in answer["posts"][0]["parts"] if is_shown)
    assert sum(answer["histogram"]["review"]) == 1


def test_a_row_without_its_text_is_reviewed_unlike_a_blank_post(client, tmp_path):
    answer = upload(client, "dump.gz", gzip.compress(b'{"text": ""}\n{"txet": "idiot"}\n'))
    assert answer["summary"] == "2 posts: 1 blank, 1 with no text."
    path = download(client, "labelled", tmp_path)
    assert path.name == "dump-labelled.jsonl"
    assert list(pandas.read_json(path, lines=True).action) == ["allow", "review"]


def test_a_file_with_no_header_is_pointed_to_its_control(client):
    content = "1,you idiot\n2,a fine day\n"
    assert "tick “No header row”" in upload(client, "a.csv", content)["error"]
    answer = upload(client, "a.csv", content, no_header=True, text_column="column_2")
    assert answer["summary"] == "2 posts: 1 not offensive, 1 offensive."


def test_a_packed_file_is_limited_by_all_its_columns(client, monkeypatch):
    monkeypatch.setattr("olid_hf.server.page.uploads._MAX_TOTAL_CHARACTERS", 1000)
    content = gzip.compress(b"text,more\n" + (b"a," + b"b" * 500 + b"\n") * 4)
    assert "1,000 characters" in upload(client, "a.csv.gz", content)["error"]


def test_kept_scores_serve_other_thresholds_but_not_other_words(tmp_path):
    folder = moderation_checkpoint(tmp_path)
    policies = Policy(Thresholds(0.5)), Policy(Thresholds(0.6)), Policy(block=["gold"])
    first, moved, worded = (model_view(Classifier(folder, x), x)["scorer"] for x in policies)
    assert first == moved != worded


def test_every_encoding_on_offer_is_read(client):
    [box] = re.findall(r'<select name="encoding">.*?</select>', client.get("/").text, re.DOTALL)
    encodings = re.findall(r'<option value="(.*?)"', box)
    for encoding in encodings:
        answer = upload(client, "a.csv", "text\nidiot\n".encode(encoding), encoding=encoding)
        assert answer["summary"] == "1 post: 1 offensive."
    assert "cp1252" in encodings


def test_nested_fields_are_offered_and_bad_rows_reported(client):
    content = '{"data": {"said": "idiot \\ud83d"}}\nbroken\n' * 30
    assert upload(client, "a.jsonl", content, skip_bad_rows=True)["columns"] == [
        "data",
        "data.said",
    ]
    answer = upload(client, "a.jsonl", content, skip_bad_rows=True, text_column="data.said")
    assert answer["summary"] == "30 posts: 30 offensive. Left out 30 bad rows."
    assert answer["warnings"][0].startswith("Left out a.jsonl, line 2")
    assert answer["warnings"][20:] == ["And 10 more."]
    last = ask(client, "posts", page=9).json()
    assert (last["page"], last["pages"], len(last["posts"])) == (1, 2, 10)


def test_advice_about_a_file_names_the_pages_controls(client):
    assert upload(client, "a.csv", "id,text\n1,a,b\n")["error"].endswith(
        "tick “Leave out bad rows”."
    )
    [warning] = upload(client, "a.txt", "id,text\n1,a\n")["warnings"]
    assert warning.endswith("If it is, end its name with .csv.")
    stray = 'id,text\n1,"a\n2,b"\n'
    assert "set “Quotes” to 'literal'" in upload(client, "a.csv", stray)["error"]
    assert upload(client, "a.csv", stray, quotes="literal")["summary"].startswith("2 posts")


@pytest.mark.parametrize("case", sorted(CASES.iterdir()), ids=lambda case: case.name)
def test_a_real_export_is_read_or_explained_by_its_own_name(client, case):
    answer = upload(client, case.name, case.read_bytes())
    assert ("error" in answer) != ("summary" in answer)
    for message in filter(None, [answer.get("error"), *answer["warnings"]]):
        assert case.name in message
        assert "scratch" not in message
        assert " --" not in message


def test_too_many_rows_are_refused_and_leave_no_queue(client, monkeypatch):
    monkeypatch.setattr("olid_hf.server.page.uploads.MAX_ROWS", 3)
    assert "at most 3 rows" in upload(client, "a.txt.gz", gzip.compress(b"a\n" * 4))["error"]
    assert ask(client, "posts").status_code == 404


def test_a_model_without_spans_marks_only_the_deciding_passage(tmp_path):
    classifier = Classifier(keyword_checkpoint(tmp_path))
    text = "damn " + "fine " * 300 + "idiot " + "well " * 300
    _, parts = read_and_mark(classifier, text)
    assert "".join(part.text for part in parts) == text
    assert [part for part in parts if part.is_marked] == [("idiot", True, True, True)]
    assert not parts[0].is_in_excerpt
