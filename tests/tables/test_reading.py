import bz2
import csv
import gzip
import io
import json
import lzma
import os
import re
import sys
import tarfile
import zipfile
from contextlib import nullcontext

import pandas
import pyarrow
import pyarrow.parquet
import pytest

from olid_hf import OlidError
from olid_hf.tables import limits
from olid_hf.tables.reading import read_rows, read_texts

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

TEXTS = ["Yes, quite; so", 'He wrote "hi",\nthen left', "NA", "", "null", " =2+2 ", "naïve 😍"]
RECORDS = [{"id": f"{number:03}", "text": text} for number, text in enumerate(TEXTS)]


def as_csv(**options):
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, ["id", "text"], **({"lineterminator": "\n"} | options))
    writer.writeheader()
    writer.writerows(RECORDS)
    return buffer.getvalue()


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
    for encoding in ("utf-16", "utf-32", "gb18030"):
        assert records(save(as_csv(), encoding=encoding), encoding=encoding) == RECORDS


@pytest.mark.parametrize("given", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_is_obeyed(save, encoding, given):
    for name, content in {
        "a.csv": as_csv(),
        "a.json": json.dumps(RECORDS, ensure_ascii=False),
    }.items():
        assert records(save("\ufeff" + content, name, encoding), encoding=given) == RECORDS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'id,text\n1,a\n2,"You’re an idiot"\n'),
        ("a.jsonl", '{"text": "a"}\n\n{"text": "é"}\n'),
        ("a.json", '[\n"a",\n"é"]'),
        ("a.txt", "a\nb\ny\0o\0u\0"),
    ],
)
def test_a_wrong_encoding_is_no_bad_row(save, name, content):
    path = save(content, name, "cp1252")
    with pytest.raises(OlidError, match=r"line 3: this is not utf-8.*give --encoding\.$"):
        records(path)
    rows = read_rows(path, skip_bad_rows=True)
    first, *_, last = (rows.text(row, "text") for row in rows)
    assert (first, last, rows.bad_rows.count, rows.bad_rows.undecoded) == ("a", None, 0, 1)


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


def test_texts_to_train_on_are_blank_where_they_are_missing(save):
    path = save('{"id": 1}\n{"text": null}\n{"text": "hi"}\n', "posts.jsonl")
    assert list(read_texts(path)) == ["", "", "hi"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "who,said\nme,hi\n", "columns are: 'who', 'said'.*--text-column"),
        ("a.csv", "My export\n\nwho,said\nme,hi\n", "title above the header, give --skip-rows"),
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


@pytest.mark.parametrize(("name", "separator"), [("a.csv", ","), ("a.tsv", "\t")])
def test_stray_quotes_stop_a_file_until_they_are_read_as_text(save, name, separator):
    posts = ['"Good match', "Yes, it was", "you idiot", 'He is six foot 2"', '"so" true', '"ok"']
    rows = "".join(f"{number}{separator}{post}\n" for number, post in enumerate(posts))
    path = save(f"id{separator}text\n{rows}", name)
    with pytest.raises(
        OlidError, match=r"line 2: a quote joins the lines up to 5.*--quotes literal"
    ):
        records(path)
    assert [row["text"] for row in records(path, quotes="literal")] == posts


def test_a_separator_in_a_post_never_shifts_the_columns_after_it(save):
    with pytest.raises(OlidError, match="expected 2 fields but found 3"):
        records(save("text,who\nwell,you idiot,ann\n"), quotes="literal")


def test_quotes_are_trusted_once_they_have_held_a_post_of_several_lines(save):
    assert list(read_texts(save('id,text\n1,"a\nb"\n2,"c\n3,d"\n'))) == ["a\nb", "c\n3,d"]


RUDE, CALM = "what a stupid idiot", "a lovely day"


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx"])
@pytest.mark.parametrize(
    "values",
    [
        [5, 4],
        ["4 stars", "N/A"],
        ["https://example.com/a", "https://example.com/b"],
        ["t3_ab1", "t3_cd2"],
        ["reply", "reply"],
        [None, None],
    ],
    ids=str,
)
def test_a_usual_name_is_not_enough_for_a_column_that_holds_no_posts(tmp_path, suffix, values):
    def saved(name):
        path, rows = tmp_path / f"a.{suffix}", zip(values, [RUDE, CALM], strict=True)
        frame = pandas.DataFrame(rows, columns=["post", name])
        if suffix == "jsonl":
            frame.to_json(path, orient="records", lines=True)
        else:
            getattr(frame, "to_excel" if suffix == "xlsx" else f"to_{suffix}")(path, index=False)
        return path

    with pytest.raises(OlidError, match=r"'post' starts with .* --text-column 'Reply text'"):
        read_texts(saved("Reply text"))
    assert list(read_texts(saved("Reply text"), "Reply text")) == [RUDE, CALM]
    assert list(read_texts(saved("review"))) == [RUDE, CALM]


@pytest.mark.parametrize("kind", ["message", "text"])
def test_a_kind_of_post_in_the_first_row_is_not_a_columns_name(save, kind):
    with pytest.raises(OlidError, match="add --no-header"):
        read_texts(save(f"ann,{kind},{RUDE}\nbob,{kind},{CALM}\n"))


@pytest.mark.parametrize(
    ("name", "posts"),
    [
        ("body", ["hi", "idiot", "+1"]),
        ("body", ["1", "2", "you idiot"]),
        ("body", ["你好"] * 3),
        ("text", ["+1"]),
    ],
)
def test_short_posts_are_still_posts(save, name, posts):
    rows = "".join(f"{CALM},{post}\n" for post in posts)
    assert list(read_texts(save(f"title,{name}\n{rows}"))) == posts


def test_a_choice_between_usual_text_columns_is_reported(save, caplog):
    path = save("id,comment,Body\n1,hi,you idiot\n")
    assert (list(read_texts(path, "body")), caplog.text) == (["you idiot"], "")
    assert list(read_texts(path)) == ["hi"]
    assert "taken from 'comment', not 'Body'" in caplog.text


@pytest.mark.parametrize("text_column", [None, "msg"])
def test_the_shared_sample_keeps_its_first_row(cases_dir, text_column):
    rows = read_rows(f"{cases_dir}/files/first-row-is-data.csv", text_column=text_column)
    assert (rows.columns, len(list(rows))) == (["id", "type", "msg", "status"], 3)
    with pytest.raises(OlidError, match="To choose one, give --text-column"):
        rows.text_column()


@pytest.mark.parametrize(
    "content",
    [
        "type,msg,status\ncomment,hi; you,toxic\n",
        ",type,msg\n0,post,offensive\n",
        "kind,verdict\nreview,toxic\n",
        "id,kind,lang\na,tweet,id\n",
        "who,comments,verdict\nme,post,toxic\n",
    ],
)
def test_a_row_that_holds_usual_names_is_not_taken_for_the_header(save, content):
    header, row = (line.split(",") for line in content.splitlines())
    assert records(save(content)) == [dict(zip(header, row, strict=True))]


@pytest.mark.parametrize("title", ["Comments\n", "Comments, March\n", "Forum export,posts\n\n"])
def test_a_title_with_a_usual_plural_is_still_a_title(save, title):
    assert list(read_texts(save(title + as_csv()))) == TEXTS


def test_plurals_are_usual_names(save, cases_dir, caplog):
    assert list(read_texts(save("who,Comments\nme,hi\n"))) == ["hi"]
    read_texts(f"{cases_dir}/files/two-text-columns.csv")
    assert "taken from 'post', not 'comments'" in caplog.text


@pytest.mark.parametrize(
    ("name", "body"),
    [("a.csv", "who,text\nme,hi"), ("a.jsonl", '\n{"text": "hi"}'), ("a.json", '\n["hi"]')],
)
def test_any_title_can_be_skipped(save, name, body):
    rows = read_rows(save('my "posts\n' * 8 + body, name), skip_rows=8)
    [(line, fields)] = rows
    assert (fields["text"], line) == ("hi", 1 if name == "a.json" else 10)


@pytest.mark.parametrize(
    ("name", "content", "bad_lines"),
    [
        ("a.csv", 'id,text\n1,a\n2,x,y\n3,b\n4,"x\ny",z\n5\n6,c\n', [3, 5, 7]),
        ("a.csv", 'id,text\n1,"open\n2,a\n3,b\n4,x,27"\n5,c\n', [2, 5]),
        ("a.csv", 'id,text\n1,"open\n2,a\n3,"open too\n4,b\n5,c\n', [2, 4]),
        ("a.csv", 'id,text\n1,"open\n2,a\n3,"b"\n4,c\n', [2]),
        ("a.jsonl", '{"te\n{"text": "a"}\n7\n"x"\n{"text": "b"}\n{"text": "c"}', [1, 3, 4]),
        ("a.json", '{"te\n{"text": "a"}\n{"text": "b"}\n{"text": "c"}', [1]),
        ("a.json", '["a", null, "b", "c"]', [2]),
    ],
)
def test_each_bad_row_is_reported_and_the_rest_are_read(save, caplog, name, content, bad_lines):
    path = save(content, name, "cp1252")
    rows = read_rows(path, skip_bad_rows=True)
    assert [fields["text"] for _, fields in rows] == ["a", "b", "c"]
    assert re.findall(r"(?:line|item) (\d+):", caplog.text) == list(map(str, bad_lines))
    assert rows.bad_rows.count == len(bad_lines)
    with pytest.raises(OlidError, match=f"(line|item) {bad_lines[0]}:"):
        records(path)


def test_lines_are_read_again_only_once(save, caplog):
    assert not records(save("id,text\n" + 'a","b\n' * 1000), skip_bad_rows=True)
    assert re.findall(r"(lines? [\d to]+):", caplog.text) == ["line 2", "lines 3 to 1001"]


def test_a_bad_header_is_never_skipped(save):
    with pytest.raises(OlidError, match="line 1: a quoted field"):
        read_rows(save('"id"x,text\n1,text\n'), skip_bad_rows=True)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    ("name", "content"), [("a.txt", "idiot"), ("a.txt", "Привет\nпока"), ("a.csv", "text\nidiot")]
)
def test_utf_16_with_no_mark_gets_the_hint(save, name, content, encoding):
    path = save(content, name, encoding)
    for wrong in ("utf-8", "utf-16"):
        with pytest.raises(OlidError, match="give --encoding"):
            records(path, encoding=wrong, skip_bad_rows=True)
    assert records(path, encoding=encoding)[-1] == {"text": content.split()[-1]}


@pytest.mark.parametrize(
    ("suffix", "module", "packing"),
    [("GZ", gzip, "gzip"), ("zst", zstd, "Zstandard"), ("bz2", bz2, "bzip2"), ("xz", lzma, "xz")],
)
def test_text_formats_may_be_packed(tmp_path, suffix, module, packing):
    lines = "\n".join(map(json.dumps, RECORDS))
    for name, content in {"csv": as_csv(), "jsonl": lines, "json": json.dumps(RECORDS)}.items():
        path, unmarked = tmp_path / f"posts.{name}.{suffix}", tmp_path / f"posts.{name}"
        path.write_bytes(packed := module.compress(content.encode()))
        unmarked.write_bytes(packed)
        assert records(path) == records(unmarked) == RECORDS
        for damaged in (packed[:-12], content.encode()):
            path.write_bytes(damaged)
            with pytest.raises(OlidError, match=f"not a whole {packing} file"):
                records(path, skip_bad_rows=True)


def test_a_dump_with_a_long_window_and_no_format_in_its_name(tmp_path, save):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    lines = "\n".join(map(json.dumps, RECORDS))
    (tmp_path / "RC_2024-01.zst").write_bytes(packer.compress(lines.encode()) + packer.flush())
    assert records(tmp_path / "RC_2024-01.zst") == records(save(lines, "RC_2024-01")) == RECORDS
    assert list(read_texts(save("[sic] a\nb", "chat"))) == ["[sic] a", "b"]


def not_text(kind):
    buffer = io.BytesIO()
    if kind == "a zip archive":
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr("posts.csv", as_csv())
    elif kind == "an archive":
        with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
            archive.addfile(tarfile.TarInfo("posts.csv"))
    else:
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(RECORDS), buffer)
    return buffer.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "latin-1", "utf-16-le"])
@pytest.mark.parametrize("kind", ["a zip archive", "an archive", "Parquet"])
def test_no_encoding_turns_a_binary_file_into_posts(tmp_path, kind, encoding):
    (tmp_path / "posts.txt").write_bytes(not_text(kind))
    with pytest.raises(OlidError, match="unpack it or export its posts"):
        records(tmp_path / "posts.txt", encoding=encoding, skip_bad_rows=True)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "a" * 10_001, "line 1: over 10,000 characters"),
        ("a.csv", 'text\n"' + "a\n" * 6000 + '"', "line 2: a quoted field"),
        ("a.json", "[\n" + '"a",\n' * 3000 + '"a"]', "the limit for a JSON document"),
        ("a.txt.gz", "a\n" * 50_000, "over 100 times its own size"),
        ("a.csv", "id,text\n1" + "," * 8000, "line 2: over 7,000 values"),
        ("a.csv", 'id,text\n1,"\n"' + ("," * 4000 + '"\n"') * 2, "line 2: a quoted field"),
        ("a.csv", "text," + ",".join(map(str, range(50))), "over 50 columns"),
        ("a.jsonl", json.dumps(dict.fromkeys(range(51))), "over 50 columns"),
    ],
    ids=range(8),
)
def test_what_would_fill_memory_is_refused(tmp_path, monkeypatch, name, content, message):
    monkeypatch.setattr(limits, "MOST_CHARACTERS", 10_000)
    monkeypatch.setattr(limits, "HARMLESS_BYTES", 10_000)
    monkeypatch.setattr(limits, "MOST_VALUES_IN_A_ROW", 7000)
    monkeypatch.setattr(limits, "MOST_COLUMNS", 50)
    pack = gzip.compress if name.endswith(".gz") else bytes
    (tmp_path / name).write_bytes(pack(content.encode()))
    with pytest.raises(OlidError, match=message):
        records(tmp_path / name)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("you idiot\nnice day\n", [{"text": "you idiot"}, {"text": "nice day"}]),
        ("Hello, you idiot\nbye\n", [{"text": "Hello, you idiot"}, {"text": "bye"}]),
        ('"a, b\nc"\nd, e\n', [{"text": "a, b\nc"}, {"text": "d, e"}]),
        ("7;well, well, you\n", [{"column_1": "7", "column_2": "well, well, you"}]),
        ("x,x\nid,text\n", [{"column_1": a, "column_2": b} for a, b in ["xx", ("id", "text")]]),
    ],
)
def test_with_no_header_the_first_row_is_data(save, content, expected):
    rows = list(read_rows(save("Title\n" + content), no_header=True, skip_rows=1))
    assert ([fields for _, fields in rows], rows[0][0]) == (expected, 2)


@pytest.mark.parametrize(
    "content", ["you idiot\nbye\n", "17,comment,you idiot\n18,comment,bye\n", "0,0,idiot\n"]
)
def test_a_first_row_that_may_be_data_gets_the_advice(save, content):
    with pytest.raises(OlidError, match="add --no-header"):
        read_texts(save(content))


def test_a_number_may_name_the_first_column(save):
    assert list(read_texts(save("0,text\na,hi\n"))) == ["hi"]
    assert list(read_texts(save("2024,text\na,hi\n"), "text")) == ["hi"]


@pytest.mark.parametrize(
    ("hint", "separator"),
    [("sep=;", ";"), ('"sep=;";;', ";"), ("\ufeffSEP=\t", "\t"), ("sep=^", "^")],
)
def test_excels_line_about_the_separator_is_obeyed(save, hint, separator):
    path = save(f"{hint}\r\nid{separator}a,b,c\r\n1{separator}x,y,z\r\n")
    assert list(read_rows(path)) == [(3, {"id": "1", "a,b,c": "x,y,z"})]


@pytest.mark.parametrize(
    ("content", "is_refused"),
    [
        ('id,text\nk1,"so then\nk2,you idiot\nk3,a 12 inch"\n', True),
        ('text,who\n"so then,ann\nyou idiot, really,bob\n12 inch",cy\n', True),
        ('who;text\n"ann;hello\nbob";you idiot\n', True),
        ('who, text\nann, "so then\nbob, you idiot"\n', True),
        ('id,text\nk1,"Dear Sir,\nwell, well\n\nyes, no,maybe\nBest, Ann"\n', False),
        ('text,who\n"one, two\nthree, four",ann\n', False),
        ('id,text\n1,"I paid\n2,000 for it"\n', False),
        ('id,text\n1,"Dear Sir\nwell,well"\n', False),
        ('id,text\n1,"a ""list""\n2,3"\n', False),
    ],
)
def test_stray_quotes_are_told_from_posts_of_several_lines(save, content, is_refused):
    assert len(records(save(content), quotes="csv")) == 1
    with pytest.raises(OlidError, match="a quote joins") if is_refused else nullcontext():
        assert len(records(save(content))) == 1


def test_what_a_spreadsheet_left_of_a_post_is_not_a_post(save):
    rows = read_rows(save("text\n#NAME?\n#NAME? again\n"))
    assert [rows.text(row, "text") for row in rows] == [None, "#NAME? again"]


def test_a_post_that_is_chosen_as_the_name_of_a_column_is_pointed_out(save, caplog):
    assert list(read_texts(save("what a fool\nbye\n"), "what a fool")) == ["bye"]
    assert "is not judged. If its first row is data" in caplog.text
