import json

import pytest

from olid_hf import OlidError
from olid_hf.tables import limits
from olid_hf.tables.reading import read_rows, read_texts

POSTS = [{"id": 1, "text": "a"}, {"id": 2, "text": "b"}]


@pytest.mark.parametrize("indent", [None, 0, 2])
@pytest.mark.parametrize(
    "values",
    [
        [POSTS],
        [["a", "b"]],
        POSTS,
        [POSTS[:1], POSTS[1:]],
        [{"users": [{"name": "fern"}], "result": {"items": POSTS}}],
        [{"comments": ["a", "b"], "tags": ["x"]}],
        [{"data": {"children": [{"data": {"body": text}} for text in "ab"]}}],
    ],
)
def test_every_shape_of_json_gives_the_same_posts(save, values, indent):
    path = save("\n".join(json.dumps(value, indent=indent) for value in values), "posts.json")
    assert list(read_texts(path)) == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("chat-export.json", None),
        ("chat-export.json", "content"),
        ("chat-export.json", "messages.content"),
        ("nested.jsonl", None),
        ("nested.jsonl", "snippet.comment.textOriginal"),
        ("nested.jsonl", "Snippet.Comment.text_original"),
    ],
)
def test_the_shared_samples(cases_dir, name, column):
    texts = read_texts(f"{cases_dir}/files/{name}", column)
    assert list(texts) == ["you are an idiot", "nice tomatoes"]


def test_a_path_may_cross_lists_and_keys_with_dots(save):
    rows = [{"a.b": {"turns": [{"said": "x"}, {"said": "y"}]}}, {"a.b": {"turns": []}}, {"a.b": 1}]
    path = save(json.dumps(rows), "posts.json")
    assert list(read_texts(path, "a.b.turns.1.said")) == ["y", "", ""]
    with pytest.raises(OlidError, match=r"columns are: 'a\.b', 'a\.b\.turns\.\*\.said'"):
        read_texts(path)


def test_a_usual_name_that_holds_an_object_is_looked_into(save):
    assert list(read_texts(save('{"content": {"body": "a"}}', "posts.jsonl"))) == ["a"]


def test_an_object_with_a_post_of_its_own_is_one_row(save, caplog):
    path = save(json.dumps({"text": "own", "replies": POSTS}), "posts.json")
    assert list(read_texts(path)) == ["own"]
    assert "--text-column replies.FIELD" in caplog.text
    assert list(read_texts(path, "replies.text")) == ["a", "b"]


def test_a_document_with_an_item_to_a_line_is_not_json_lines(save):
    assert list(read_texts(save('{"posts": [\n{"text": "a"}\n]}', "posts.json"))) == ["a"]


def test_a_choice_between_lists_is_the_users(save):
    path = save(json.dumps({"old": POSTS[:1], "new": POSTS[1:]}), "posts.json")
    with pytest.raises(OlidError, match="several lists: 'old', 'new'"):
        read_rows(path)
    assert list(read_texts(path, "new.text")) == ["b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[\n{"text": "a"},\n{"text": ', "line 3: broken JSON"),
        ("[" * 100_000, "broken JSON"),
        ("[]", "is empty"),
        ("", "is empty"),
        ("7", "item 1: 7 is neither"),
    ],
    ids=range(5),
)
def test_a_bad_document_is_explained(save, content, message):
    with pytest.raises(OlidError, match=message):
        read_rows(save(content, "posts.json"))


def test_json_lines_under_the_name_json_have_no_size_limit(save, monkeypatch):
    monkeypatch.setattr(limits, "MOST_CHARACTERS", 100)
    assert len(list(read_rows(save('{"text": "a"}\n' * 50, "posts.json")))) == 50


def texts(path, column=None):
    rows = read_rows(path, text_column=column)
    found = rows.text_column(column)
    return [rows.text(row, found) for row in rows]


@pytest.mark.parametrize(
    ("parts", "text"),
    [
        (["what an id", {"type": "bold", "text": "iot"}, ""], "what an idiot"),
        ([{"type": "mention", "text": "@fern"}, ", go away"], "@fern, go away"),
        ([{"type": "text", "text": "you"}, {"type": "text", "text": "idiot"}], "you idiot"),
        (["you", "", None, "idiot\n", "bye"], "you idiot\nbye"),
    ],
)
@pytest.mark.parametrize("column", [None, "text", "messages.text"])
def test_text_in_parts_is_joined(save, parts, text, column):
    messages = [{"id": 1, "text": parts}, {"id": 2, "text": []}]
    export = {"name": "Club", "members": [{"id": 7}], "messages": messages}
    assert texts(save(json.dumps(export), "a.json"), column) == [text, ""]
    messages.append({"id": 3, "text": "plain"})
    assert texts(save(json.dumps(export), "a.json"), column) == [text, "", "plain"]


def test_a_part_that_cannot_be_read_is_not_left_out_in_silence(save):
    path = save(json.dumps([{"text": ["hi", {"elements": [{"said": "idiot"}]}]}]), "a.json")
    with pytest.raises(OlidError, match="which is not text"):
        texts(path, "text")


def test_a_field_inside_a_list_is_read_from_every_item(save):
    turns = [{"content": "hello"}, {"role": "tool"}, "you", {"content": "idiot"}]
    rows = [{"turns": turns}, {"turns": []}, {"turns": [{"said": "idiot"}]}]
    path = save(json.dumps(rows), "a.json")
    assert texts(path) == texts(path, "turns.*.content") == ["hello you idiot", "", None]
    assert texts(path, "turns.0.content") == ["hello", None, None]


def test_a_missing_field_is_not_a_blank_post(save):
    rows = [{"text": "hi"}, {"text": None}, {"text": ""}, {"data": {"text": "x"}}, {"Text": "x"}]
    assert texts(save(json.dumps(rows), "a.json"), "text") == ["hi", "", "", None, None]


def test_too_many_small_values_are_refused_before_they_are_parsed(save, monkeypatch):
    monkeypatch.setattr(limits, "MOST_VALUES_IN_A_ROW", 50)
    monkeypatch.setattr(limits, "MOST_VALUES_IN_A_DOCUMENT", 70)
    row = json.dumps({"text": "a", "junk": [{}] * 40})
    with pytest.raises(OlidError, match="line 2: over 50 values"):
        texts(save('{"text": "a"}\n' + row, "a.jsonl"))
    with pytest.raises(OlidError, match="over 70 values, the limit for a JSON document"):
        texts(save(f"[{row}]", "a.json"))


def test_large_rows_are_not_all_held_to_find_the_columns(save, monkeypatch):
    monkeypatch.setattr(limits, "MOST_SIZE_GATHERED", 2500)
    rows = read_rows(save((json.dumps({"text": "a" * 1000}) + "\n") * 10, "a.jsonl"))
    assert (len(rows.sample), len(list(rows))) == (3, 10)
