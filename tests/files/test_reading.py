import csv
import io
import json
import os
import re

import pyarrow
import pyarrow.parquet
import pytest

from olid_hf import OlidError
from olid_hf.files.reading import read_rows, read_texts

TEXTS = ["Yes, quite; so", 'He wrote "hi",\nthen left', "NA", "", "null", " =2+2 ", "naïve 😍"]
RECORDS = [{"id": f"{number:03}", "text": text} for number, text in enumerate(TEXTS)]


def as_csv(**options):
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, ["id", "text"], **({"lineterminator": "\n"} | options))
    writer.writeheader()
    writer.writerows(RECORDS)
    return buffer.getvalue()


@pytest.fixture
def save(tmp_path):
    def write(content, name="posts.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return tmp_path / name

    return write


def records(path, **options):
    return [fields for _, fields in read_rows(path, **options)]


@pytest.mark.parametrize(
    "content",
    [
        as_csv(),
        as_csv(delimiter=";"),
        as_csv(delimiter="\t"),
        as_csv(delimiter="|"),
        as_csv(lineterminator="\r\n"),
        as_csv(lineterminator="\r", quoting=csv.QUOTE_ALL),
        as_csv(lineterminator=",,\n", quoting=csv.QUOTE_ALL),
        as_csv(quoting=csv.QUOTE_ALL).replace('","', '", "'),
        "\ufeff" + as_csv(quoting=csv.QUOTE_ALL),
        "sep=;\n" + as_csv(delimiter=";"),
        "\n" + as_csv() + "\n  \n,\n",
        as_csv().rstrip("\n"),
    ],
)
def test_every_way_of_saving_a_table_gives_the_same_rows(save, content):
    assert records(save(content)) == RECORDS


def test_other_formats_give_the_same_rows(save, tmp_path):
    jsonl = "".join(json.dumps(record) + "\r\n\n" for record in RECORDS)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(RECORDS), tmp_path / "posts.parquet")
    assert records(save(jsonl, "posts.JSONL")) == RECORDS
    assert records(tmp_path / "posts.parquet") == RECORDS
    assert records(save(as_csv(), "posts.dat"), file_format="csv") == RECORDS
    assert records(save(as_csv(), encoding="utf-16"), encoding="utf-16") == RECORDS


def test_plain_lines_end_only_at_line_ends(save):
    path = save('"a", b\r\n\nc\u2028d\x85e\n', "posts.txt")
    assert list(read_texts(path)) == ['"a", b', "", "c\u2028d\x85e"]


def test_a_lone_column_keeps_commas_and_blank_comments(save):
    assert list(read_texts(save('text\na, b\n\n"c; d"\n'))) == ["a, b", "", "c; d"]


def test_unquoted_tsv_keeps_its_quotes(save):
    path = save('id\ttext\n1\t"Great" film\n2\t"say ""hi"""\n', "posts.tsv")
    assert list(read_texts(path)) == ['"Great" film', 'say "hi"']


def test_a_huge_field_is_read(save):
    assert list(read_texts(save(f"id,text\n1,{'a' * 500_000}\n"))) == ["a" * 500_000]


def test_a_file_with_no_header(save):
    rows = records(save("7,OFF\n8,NOT\n"), columns=["id", "label"])
    assert rows == [{"id": "7", "label": "OFF"}, {"id": "8", "label": "NOT"}]


def test_rows_know_their_first_line(save):
    assert [line for line, _ in read_rows(save(as_csv()))] == [2, 3, 5, 6, 7, 8, 9]


@pytest.mark.parametrize("header", ["Text", " TEXT ", "Comment Text", "commentText", "tweet"])
def test_an_obvious_text_column_is_found(save, header):
    assert list(read_texts(save(f"post,{header}\n12,hello\n"))) == ["hello"]


def test_missing_json_text_is_blank(save):
    path = save('{"id": 1}\n{"text": null}\n{"text": "hi"}\n', "posts.jsonl")
    assert list(read_texts(path)) == ["", "", "hi"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "who,said\nme,hi\n", "columns are: 'who', 'said'.*--text-column"),
        ("a.csv", "My export\n\nwho,said\nme,hi\n", "remove any title above"),
        ("a.csv", 'id,text\n1,"a\nb"\n2,c,d\n', "line 4: expected 2 fields but found 3"),
        ("a.csv", "id,text\n1,a\n2\n", "line 3: expected 2 fields but found 1"),
        ("a.csv", 'id,text\n1,a\n2,"b\n3,c\n', "line 3: a quoted field"),
        ("a.tsv", 'id\ttext\n2\t"b\n3\t"c" d\n', "line 2: a quoted field"),
        ("a.csv", "text,text\na,b\n", "2 columns named 'text'"),
        ("a.csv", "", "is empty"),
        ("a.jsonl", "\n", "is empty"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', "line 2: broken JSON"),
        ("a.jsonl", '[{"text": "a"}]\n', "line 1: not a JSON object"),
        ("a.jsonl", '{"text": "a"}\n{"text": [1]}\n', r"line 2: 'text' holds \[1\]"),
        ("a.parquet", "PAR1 and no more", "not a whole Parquet file"),
        ("a.xlsx", "PK", "Save it as .csv"),
    ],
)
def test_a_bad_file_is_explained(save, name, content, message):
    with pytest.raises(OlidError, match=message):
        list(read_texts(save(content, name)))


def test_a_wrong_encoding_is_reported_by_line(save):
    path = save("plain\n" * 5000 + "café\n", "posts.txt", "cp1252")
    with pytest.raises(OlidError, match=r"line 5001: this is not utf-8.*--encoding"):
        list(read_texts(path))
    with pytest.raises(OlidError, match="Unknown encoding"):
        list(read_texts(path, encoding="klingon"))
    assert list(read_texts(path, encoding="cp1252"))[-1] == "café"


@pytest.mark.parametrize(
    ("first", "advice"),
    [("id\tComment", "csv"), ('"id";"text"', "csv"), ('{"text": "a"}', "jsonl"), ("a, b", None)],
)
def test_a_table_that_is_read_as_lines_is_pointed_out(save, caplog, first, advice):
    path = save(f"{first}\nsecond\n", "posts.txt")
    assert list(read_texts(path)) == [first, "second"]
    assert re.findall(r"--input-format (\w+)", caplog.text) == ([advice] if advice else [])
    caplog.clear()
    records(path, file_format="lines")
    assert not caplog.text


@pytest.mark.parametrize(
    ("name", "column", "message"),
    [
        ("text", ["b"], "2 columns named 'text'"),
        ("when", pyarrow.array([2**60], pyarrow.timestamp("us")), "Export that column as text"),
    ],
)
def test_parquet_that_cannot_come_back_unchanged(tmp_path, name, column, message):
    table = pyarrow.table([["a"], column], names=["text", name])
    pyarrow.parquet.write_table(table, tmp_path / "posts.parquet")
    with pytest.raises(OlidError, match=message):
        records(tmp_path / "posts.parquet")


def test_a_missing_file(tmp_path):
    with pytest.raises(OlidError, match="There is no file"):
        read_rows(tmp_path / "absent.csv")


@pytest.mark.parametrize("empty", [",,", ";;\r", "\t\t", " , "])
def test_empty_rows_above_the_header_are_not_rows(save, empty):
    assert list(read_texts(save(f"{empty}\n{as_csv()}"))) == TEXTS


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "title",
    ["Export\n", '"Posts, March",\n,\n', "\nExport\nv2\n\n", "Export\nMade:,2024-03-01\n"],
)
def test_a_title_is_skipped_and_reported(save, caplog, title, separator):
    rows = list(read_rows(save(title.replace(",", separator) + as_csv(delimiter=separator))))
    assert [fields for _, fields in rows] == RECORDS
    header = title.count("\n") + 1
    assert rows[0][0] == header + 1
    assert f"line {header} names the columns" in caplog.text


@pytest.mark.parametrize("title", ['"Posts, March",\n', "Export\n\n"])
def test_a_title_that_is_set_apart_needs_no_id_column(save, title):
    assert list(read_texts(save(f"{title}who,text\nme,hi\n"))) == ["hi"]


def test_a_line_that_may_be_a_header_or_a_post_is_not_guessed_at(save):
    with pytest.raises(OlidError, match="line 3 may name the columns, or be a post"):
        read_texts(save("Remarks\nyou idiot\nGreat, post\nhello, friend\n"))


def test_a_post_that_resembles_a_header_is_kept(save):
    posts = ["fine", "nice post, review"]
    assert list(read_texts(save("\n".join(["text", *posts])))) == posts


def test_a_live_table_does_not_wait_for_more_rows():
    theirs, ours = os.pipe()
    with open(theirs, "rb"), open(ours, "wb", buffering=0) as pipe:
        pipe.write(b"remarks\none\n")
        rows = read_rows(f"/dev/fd/{theirs}", file_format="csv")
        assert next(iter(rows)) == (2, {"remarks": "one"})


def test_a_lone_column_with_an_unusual_name_keeps_its_first_rows(save):
    posts = ["one, two", "three", "four", "five"]
    assert list(read_texts(save("\n".join(["remarks", *posts])), "remarks")) == posts


def test_a_quote_that_swallows_rows_of_a_tsv_is_reported(save, caplog):
    list(read_texts(save(as_csv(delimiter="\t"), "quoted.tsv")))
    assert not caplog.text
    list(read_texts(save('id\ttext\n1\t"hello\n2\tyou idiot\n3\tsix foot 2"\n', "bare.tsv")))
    assert "lines 2 to 4: a quote joins these into one row" in caplog.text


def test_a_choice_between_usual_text_columns_is_reported(save, caplog):
    path = save("id,comment,Body\n1,hi,you idiot\n")
    assert (list(read_texts(path, "body")), caplog.text) == (["you idiot"], "")
    assert list(read_texts(path)) == ["hi"]
    assert "taken from 'comment', not 'Body'" in caplog.text
