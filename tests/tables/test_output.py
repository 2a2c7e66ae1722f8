import csv
import gzip
import json
import pickle
import subprocess
import sys
import uuid
from decimal import Decimal

import openpyxl
import pandas
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from keyword_model import moderation_checkpoint

from olid_hf import Classifier, OlidError, Policy, label_file
from olid_hf.heads import Head, Heads
from olid_hf.inference.classifier import MAX_CHARACTERS
from olid_hf.tables.reading import read_rows
from olid_hf.tables.workbook import write_workbook

FORMATS = ["csv", "tsv", "jsonl", "parquet", "xlsx"]
TEXTS = ["you idiot", 'He wrote "hi",\r\nthen\tleft', "NA", "", "null", " naïve 😍 ", "damn"]
LABELS = ["OFF", "NOT", "NOT", None, "NOT", "NOT", "OFF"]
RECORDS = [{"id": f"{n:03}", "text": text, "note": "1e5"} for n, text in enumerate(TEXTS)]


def save(records, path):
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), path)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            dialect = "excel-tab" if path.suffix == ".tsv" else "excel"
            writer = csv.DictWriter(file, list(records[0]), dialect=dialect)
            writer.writeheader()
            writer.writerows(records)
    return path


def load(path):
    if path.suffix == ".xlsx":
        return [fields for _, fields in read_rows(path)]
    if path.suffix == ".parquet":
        return pyarrow.parquet.read_table(path).to_pylist()
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, dialect="excel-tab" if path.suffix == ".tsv" else "excel"))


@pytest.fixture
def label(classifier, tmp_path):
    def run(records, source="csv", output="csv", **options):
        path = tmp_path / f"out.{output}"
        label_file(save(records, tmp_path / f"in.{source}"), path, classifier, **options)
        return load(path)

    return run


@pytest.mark.parametrize("output", FORMATS)
@pytest.mark.parametrize("source", FORMATS[:-1])
def test_every_row_and_column_comes_back(label, source, output):
    rows = label(RECORDS, source, output)
    rows[3]["text"] = rows[3]["text"] or ""  # a workbook has no empty text, only empty cells
    assert [list(row.items())[:3] for row in rows] == [list(row.items()) for row in RECORDS]
    assert [row["subtask_a"] or None for row in rows] == LABELS
    assert [row["skipped"] for row in rows if not row["subtask_a"]] == ["blank"]


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.text(st.sampled_from("a ,;\t\"'\\\r\n\0\x1b=\u2028é😍")), min_size=1))
def test_any_text_comes_back(classifier, tmp_path_factory, texts):
    folder = tmp_path_factory.mktemp("any")
    path = save([{"id": "1", "text": text} for text in texts], folder / "in.csv")
    for output in FORMATS[:-1]:
        label_file(path, folder / f"out.{output}", classifier, escape_formulas=False)
        assert [row["text"] for row in load(folder / f"out.{output}")] == texts


@pytest.mark.parametrize("output", FORMATS)
def test_scores_are_the_classifiers_to_the_last_digit(label, classifier, output):
    (row,) = label([{"text": "damn"}], output=output)
    scores = row.get("scores") or {k[6:]: float(v) for k, v in row.items() if k[:6] == "score_"}
    assert scores == classifier.predict(["damn"])[0].scores


def test_order_survives_many_batches(classifier, tmp_path):
    records = [{"id": str(n), "text": "fine" if n % 7 else "idiot"} for n in range(4900)]
    source, seen = save(records, tmp_path / "in.csv"), []
    counts = label_file(source, tmp_path / "out.csv", classifier, progress=seen.append)
    assert (len(seen) > 2, seen[-1], sorted(set(seen))) == (True, 4900, seen)
    assert counts == {"NOT": 4200, "OFF": 700}
    assert [(row["id"], row["subtask_a"]) for row in load(tmp_path / "out.csv")] == [
        (str(n), "NOT" if n % 7 else "OFF") for n in range(4900)
    ]


def test_parquet_keeps_its_types_and_index(classifier, tmp_path):
    frame = pandas.DataFrame(
        {
            "text": ["idiot", None],
            "board": pandas.Categorical(["x", None]),
            "posted": pandas.to_datetime(["2020-01-01 00:00:00.123456789", None], utc=True),
            "votes": pandas.array([2**62 + 1, None], "Int64"),
            "paid": [Decimal("1.10"), None],
        },
        index=["p", "q"],
    )
    frame.to_parquet(tmp_path / "in.parquet")
    label_file(tmp_path / "in.parquet", tmp_path / "out.parquet", classifier)
    labelled = pandas.read_parquet(tmp_path / "out.parquet")
    pandas.testing.assert_frame_equal(labelled[frame.columns], frame)


def test_json_keys_that_come_late_and_nested_values_are_kept(label):
    records = [{"text": "a", "n": 1}] * 3000 + [{"text": "b", "n": 2.5, "late": {"k": [1]}}]
    assert label(records, "jsonl", "jsonl")[-1]["late"] == {"k": [1]}
    assert label(records, "jsonl", "csv")[-1]["late"] == '{"k": [1]}'
    first, *_, last = label(records, "jsonl", "parquet")
    assert (first["n"], first["late"], last["n"], last["late"]) == (1, None, 2.5, '{"k": [1]}')


@pytest.mark.parametrize("output", FORMATS)
def test_half_an_emoji_does_not_sink_the_file(label, output):
    (row,) = label([{"text": "idiot \ud83d"}], "jsonl", output, explain=True)
    assert row["text"] == ("idiot \ud83d" if output == "jsonl" else r"idiot \ud83d")
    assert row["subtask_a"] == "OFF"


def test_the_inputs_own_labels_are_not_overwritten(label):
    (row,) = label([{"text": "idiot", "Subtask_A": "NOT"}])
    assert (row["Subtask_A"], row["predicted_subtask_a"]) == ("NOT", "OFF")


@pytest.mark.parametrize("output", FORMATS)
def test_a_late_key_with_one_of_our_names_is_kept_under_another(label, output):
    late = {"text": "idiot", "subtask_a": "own", "input_subtask_a": "other"}
    *earlier, row = label([{"text": "a"}] * 1000 + [late], "jsonl", output)
    assert len(earlier) == 1000
    assert [row["input_" * n + "subtask_a"] for n in range(3)] == ["OFF", "other", "own"]


def test_the_model_is_not_replaced(classifier, tmp_path):
    with pytest.raises(OlidError, match="is part of the model"):
        label_file(
            save(RECORDS, tmp_path / "in.csv"), classifier.folder / "config.json", classifier
        )


@pytest.mark.parametrize("output", ["csv", "tsv"])
def test_formulas_are_escaped_unless_told_otherwise(label, output):
    formulas = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1", "-1+1"]
    plain = ["-1", "+2.5", "-1e-5", "a=b"]
    records = [{"text": text, "=name": text} for text in formulas + plain]
    rows = label(records, output=output)
    escaped = [f"'{text}" for text in formulas] + plain
    assert [row["text"] for row in rows] == [row["'=name"] for row in rows] == escaped
    rows = label(records, output=output, escape_formulas=False)
    assert [row["=name"] for row in rows] == formulas + plain


def test_an_oversized_row_is_reported_and_kept(label, caplog):
    texts = ["idiot", "a" * (MAX_CHARACTERS + 1), "fine " * 500 + "idiot"]
    short, oversized, long = label([{"text": text} for text in texts], explain=True)
    assert "in.csv, line 3: over 100,000 characters" in caplog.text
    assert (oversized["text"], oversized["skipped"]) == (texts[1], "too long")
    assert [short["subtask_a"], oversized["subtask_a"], long["subtask_a"]] == ["OFF", "", "OFF"]
    assert "idiot" in texts[2][int(long["span_start"]) : int(long["span_end"])]


@pytest.mark.parametrize("output", FORMATS)
def test_reasons_are_written(label, output):
    (row,) = label([{"text": "hey, idiot!"}], output=output, explain=True)
    hey, idiot = json.loads(row["words"]) if isinstance(row["words"], str) else row["words"]
    assert hey == {"text": "hey", "start": 0, "end": 3, "weight": 0}
    assert idiot == {"text": "idiot", "start": 5, "end": 10, "weight": pytest.approx(0.964, 1e-3)}


@pytest.mark.parametrize("output", FORMATS)
def test_a_late_broken_row_leaves_the_old_output(classifier, tmp_path, output):
    source, path = tmp_path / "in.csv", tmp_path / f"out.{output}"
    source.write_text("id,text\n" + "1,fine\n" * 3000 + "2,too,many\n")
    path.write_text("earlier")
    with pytest.raises(OlidError, match="line 3002"):
        label_file(source, path, classifier)
    assert path.read_text() == "earlier"
    assert set(tmp_path.iterdir()) == {source, path}


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_the_input_is_not_replaced_under_another_name(classifier, tmp_path, link):
    source = save(RECORDS, tmp_path / "in.csv")
    getattr(tmp_path / "alias.csv", link)(source)
    with pytest.raises(OlidError, match="is the input"):
        label_file(source, tmp_path / "alias.csv", classifier)
    assert load(source) == RECORDS


@pytest.mark.parametrize("output", ["csv", "parquet"])
def test_a_file_of_no_rows_keeps_its_columns(classifier, tmp_path, output):
    (tmp_path / "in.csv").write_text("id,text\n")
    assert not label_file(tmp_path / "in.csv", tmp_path / f"out.{output}", classifier)
    assert read_rows(tmp_path / f"out.{output}").columns[:3] == ["id", "text", "subtask_a"]


def test_a_workbook_keeps_its_types(classifier, tmp_path):
    book = openpyxl.Workbook()
    for row in [("n", "text"), (1, "idiot"), (2, 404)]:
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    for output in ("xlsx", "parquet", "jsonl"):
        label_file(tmp_path / "in.xlsx", path := tmp_path / f"out.{output}", classifier)
        assert [(row["n"], row["subtask_a"]) for row in load(path)] == [(1, "OFF"), (2, "NOT")]


def test_a_csv_comes_back_with_its_separator_and_mark(classifier, tmp_path):
    (tmp_path / "in.csv").write_text("id;text\n1;a, b\n", "utf-8-sig")
    label_file(tmp_path / "in.csv", tmp_path / "out.csv.gz", classifier)
    header, row = gzip.decompress((tmp_path / "out.csv.gz").read_bytes()).decode().splitlines()
    assert header.startswith("\ufeffid;text;subtask_a;")
    assert row.startswith("1;a, b;NOT;")


def test_a_json_name_gets_an_array_whatever_came_in(classifier, tmp_path):
    records, output = [{"data": {"said": "idiot"}}, {"data": None}], tmp_path / "out.json"
    (tmp_path / "in.json").write_text(json.dumps(records))
    label_file(tmp_path / "in.json", output, classifier, text_column="data.said")
    array = json.loads(output.read_text())
    assert [(x["data"], x["subtask_a"]) for x in array] == [
        ({"said": "idiot"}, "OFF"),
        (None, None),
    ]
    label_file(save(records, tmp_path / "in.jsonl"), output, classifier, text_column="data.said")
    assert json.loads(output.read_text()) == array


def test_json_numbers_are_not_rounded(classifier, tmp_path):
    line = '{"text": "a", "big": 12345678901234567890.5, "price": 1.10, "in": [1e400, 1E-999]'
    (tmp_path / "in.jsonl").write_text(line + "}")
    for output in FORMATS:
        label_file(tmp_path / "in.jsonl", tmp_path / f"out.{output}", classifier)
    assert (tmp_path / "out.jsonl").read_text().startswith(line)
    for output, price in [("csv", "1.10"), ("parquet", 1.1), ("xlsx", 1.1)]:
        [row] = load(tmp_path / f"out.{output}")
        assert list(row.values())[1:4] == ["12345678901234567890.5", price, "[1e400, 1E-999]"]


def test_parquet_columns_pass_through_as_arrow(classifier, tmp_path):
    count = 2500
    ids = pyarrow.array([uuid.UUID(int=n).bytes for n in range(count)], pyarrow.uuid())
    ranks = pyarrow.array([2, 0] * (count // 2), "int8")
    table = pyarrow.table(
        {
            "post": [{"said": "fine" if n % 7 else "idiot"} for n in range(count)],
            "rank": pyarrow.DictionaryArray.from_arrays(ranks, ["lo", "mid", "hi"], ordered=True),
            "time": pyarrow.array(range(count), pyarrow.time64("ns")),
            "far": pyarrow.array([2**60] * count, pyarrow.timestamp("us")),
            "ids": pyarrow.ListArray.from_arrays(list(range(count + 1)), ids),
        }
    )
    source, output = tmp_path / "in.parquet", tmp_path / "out.parquet"
    pyarrow.parquet.write_table(table, source, row_group_size=1500)
    label_file(source, output, classifier, text_column="post.said")
    labelled = pyarrow.parquet.read_table(output)
    assert labelled.select(table.column_names).equals(pyarrow.parquet.read_table(source))
    assert labelled["rank"].chunk(0).dictionary.to_pylist() == ["lo", "mid", "hi"]
    assert labelled["subtask_a"].to_pylist() == ["NOT" if n % 7 else "OFF" for n in range(count)]


@pytest.mark.parametrize("source", ["jsonl", "parquet"])
def test_a_post_that_is_not_text_can_be_skipped(classifier, tmp_path, caplog, source):
    path = save(
        [{"text": x, "n": n} for n, x in enumerate([None, 5, None])], tmp_path / f"a.{source}"
    )
    counts = label_file(
        path, tmp_path / "out.parquet", classifier, text_column="text", skip_bad_rows=True
    )
    assert [row["n"] for row in load(tmp_path / "out.parquet")] == [0, 2]
    assert (counts, counts.bad_rows) == ({"blank": 2}, 1)
    assert " 2: 'text' holds 5" in caplog.text


def test_no_format_needs_pandas_and_only_parquet_needs_pyarrow(tmp_path):
    times = pyarrow.array([[1]], pyarrow.list_(pyarrow.timestamp("ns")))
    pyarrow.parquet.write_table(pyarrow.table({"text": ["a"], "t": times}), tmp_path / "in.parquet")
    (tmp_path / "0.csv").write_text("text\nidiot\n")
    moderation_checkpoint(tmp_path / "model")
    script = """
import sys
class NoPandas:
    def find_spec(name, *_):
        if name == "pandas":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, NoPandas)
from olid_hf import Classifier, label_file
classifier = Classifier("model")
for source, output in [("0.csv", "1.xlsx"), ("1.xlsx", "2.json.gz"), ("2.json.gz", "3.csv")]:
    label_file(source, output, classifier)
assert "pyarrow" not in sys.modules
label_file("in.parquet", "out.jsonl", classifier)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert load(tmp_path / "out.jsonl")[0]["t"] == ["1970-01-01 00:00:00.000000001"]


def test_parquet_without_pyarrow_says_what_to_install(label, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.delitem(sys.modules, "olid_hf.tables.parquet", raising=False)
    with pytest.raises(OlidError, match="pip install pyarrow"):
        label(RECORDS, output="parquet")


@pytest.fixture(scope="module")
def full_model(tmp_path_factory):
    return moderation_checkpoint(tmp_path_factory.mktemp("full"))


def decoded(value):
    """A cell of CSV as the other formats hold it."""
    try:
        return json.loads(value or "null") if isinstance(value, str) else value
    except ValueError:
        return value


@pytest.mark.parametrize("output", FORMATS)
def test_all_that_a_model_and_a_policy_say_is_written(full_model, tmp_path, output):
    policy = Policy(categories={"threat": {"remove": 0.9}}, block=["casino"])
    classifier, path = Classifier(full_model, policy), tmp_path / f"out.{output}"
    texts = ["I stab you", "спасибо", "my casino", " "]
    source = save([{"id": "a", "text": text} for text in texts], tmp_path / "in.csv")
    counts = label_file(source, path, classifier, spans=True, censor=True)
    rows = [{name: decoded(value) for name, value in row.items()} for row in load(path)]
    assert list(rows[0])[-6:] == ["language", "english", "spans", "censored", "action", "rule"]
    assert [list(row.values())[-5:] for row in rows] == [
        [True, [[2, 6]], "I **** you", "remove", "threat"],
        [False, None, None, "review", "language"],
        [True, [[3, 9]], "my ******", "remove", "block: casino"],
        [None, [], " ", "allow", None],
    ]
    categories = rows[0].get("categories") or {
        x: rows[0][f"score_{x}"] for x in classifier.categories
    }
    assert categories == classifier.predict(texts[:1])[0].categories
    counts = pickle.loads(pickle.dumps(counts))
    assert counts == {"OFF": 1, "NOT": 1, "language": 1, "blank": 1}
    assert (counts.not_english, counts.actions) == (1, {"allow": 1, "review": 1, "remove": 2})


def test_a_post_too_long_to_read_is_not_passed_as_clean(full_model, tmp_path):
    classifier = Classifier(full_model, "standard")
    records = [{"text": text} for text in ("fine", "idiot", "idiot " * MAX_CHARACTERS)]
    label_file(save(records, tmp_path / "in.csv"), tmp_path / "o.jsonl", classifier, censor=True)
    unread = load(tmp_path / "o.jsonl")[-1]
    assert (unread["censored"], unread["action"], unread["rule"]) == (None, "review", "too long")


@pytest.mark.parametrize("output", FORMATS)
def test_heads_of_any_name_get_columns(tmp_path, output):
    config = moderation_checkpoint(tmp_path) / "config.json"
    heads = [
        Head("tone", ("calm", "rude")),
        Head("skipped", tuple("vwxyz"), parent="rude"),
        Head("topics", ("spam", "p", "q", "r", "s", "t", "u"), exclusive=False, parent="rude"),
    ]
    config.write_text(json.dumps(json.loads(config.read_text()) | Heads(heads).to_settings()))
    source = save([{"text": "idiot"}, {"text": "fine"}], tmp_path / "in.csv")
    counts = label_file(source, path := tmp_path / f"out.{output}", Classifier(tmp_path))
    rude, calm = ({name: decoded(value) for name, value in row.items()} for row in load(path))
    assert counts == {"rude": 1, "calm": 1}
    assert (rude["tone"], rude["predicted_skipped"], calm["predicted_skipped"]) == (
        "rude",
        "v",
        None,
    )
    spam = [row.get("categories", {}).get("spam", row.get("score_spam")) for row in (rude, calm)]
    assert spam == [pytest.approx(0.953, abs=1e-3), None]


def test_an_input_that_uses_a_further_name_keeps_the_main_ones(full_model, tmp_path):
    source = save([{"text": "idiot", "categories": "news"}], tmp_path / "in.jsonl")
    label_file(source, tmp_path / "out.jsonl", Classifier(full_model))
    [row] = load(tmp_path / "out.jsonl")
    assert (row["categories"], row["subtask_a"]) == ("news", "OFF")
    assert row["predicted_categories"]["insult"] > 0.9


@pytest.mark.parametrize("output", FORMATS)
def test_a_row_that_was_not_read_is_never_calm(full_model, tmp_path, caplog, output):
    records = [{"text": "fine"}, {"data": {"text": "idiot"}}, {"text": "спасибо"}]
    source, path = save(records, tmp_path / "in.jsonl"), tmp_path / f"out.{output}"
    counts = label_file(source, path, Classifier(full_model, "relaxed"), censor=True)
    names = ("subtask_a", "skipped", "censored", "action")
    assert [[row[name] or None for name in names] for row in load(path)] == [
        ["NOT", None, "fine", "allow"],
        [None, "missing", None, "review"],
        [None, "language", None, "review"],
    ]
    assert counts == {"NOT": 1, "missing": 1, "language": 1}
    assert "in.jsonl, line 2: 'text' is absent" in caplog.text


def test_listed_words_are_censored_in_any_language(full_model, tmp_path):
    source = save([{"text": "спасибо casino"}, {"text": "спасибо"}], tmp_path / "in.jsonl")
    classifier = Classifier(full_model, Policy(block=["casino"], review_other_languages=False))
    label_file(source, tmp_path / "out.jsonl", classifier, censor=True)
    assert [row["censored"] for row in load(tmp_path / "out.jsonl")] == [
        "спасибо ******",
        "спасибо",
    ]


@pytest.mark.parametrize(
    ("threshold", "censored"),
    [(None, ["so meh", "oh ****"]), (0.2, ["so ***", "oh ****"]), (0.9, ["so meh", "oh damn"])],
)
def test_censoring_obeys_the_threshold(full_model, tmp_path, threshold, censored):
    source = save([{"text": "so meh"}, {"text": "oh damn"}], tmp_path / "in.jsonl")
    path, classifier = tmp_path / "out.jsonl", Classifier(full_model)
    label_file(source, path, classifier, threshold=threshold, spans=True, censor=True)
    assert [row["censored"] for row in load(path)] == censored
    assert [bool(row["spans"]) for row in load(path)] == ["*" in text for text in censored]


@pytest.mark.parametrize(
    ("encoding", "is_marked"),
    [("UTF8", False), ("cp1252", True), ("utf-16", True), ("utf-8-sig", True)],
)
def test_a_csv_from_excel_opens_in_excel_again(classifier, tmp_path, encoding, is_marked):
    (tmp_path / "in.csv").write_text("id;text\n1;café\n", encoding)
    label_file(tmp_path / "in.csv", tmp_path / "out.csv", classifier, encoding=encoding)
    header, row = (tmp_path / "out.csv").read_text("utf-8").splitlines()
    assert header.startswith("\ufeff" * is_marked + "id;text;")
    assert row.startswith("1;café;")


def test_a_workbook_written_as_csv_is_marked_for_excel(classifier, tmp_path):
    write_workbook([[{"text": "café"}]], ["text"], tmp_path / "in.xlsx")
    label_file(tmp_path / "in.xlsx", tmp_path / "out.csv", classifier)
    assert (tmp_path / "out.csv").read_text("utf-8").startswith("\ufefftext,")


@pytest.mark.parametrize(
    ("suffix", "start"), [("zst", b"\x28\xb5"), ("bz2", b"BZ"), ("xz", b"\xfd7")]
)
def test_output_is_packed_as_its_name_says(classifier, tmp_path, suffix, start):
    path = tmp_path / f"out.jsonl.{suffix}"
    label_file(save(RECORDS, tmp_path / "in.csv"), path, classifier)
    assert path.read_bytes().startswith(start)
    assert [fields["subtask_a"] for _, fields in read_rows(path)] == LABELS
