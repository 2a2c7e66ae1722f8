import csv
import json
from decimal import Decimal

import pandas
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from olid_hf import OlidError, label_file
from olid_hf.files.reading import read_rows
from olid_hf.inference.classifier import MAX_CHARACTERS

FORMATS = ["csv", "tsv", "jsonl", "parquet"]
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
@pytest.mark.parametrize("source", FORMATS)
def test_every_row_and_column_comes_back(label, source, output):
    rows = label(RECORDS, source, output)
    assert [list(row.items())[:3] for row in rows] == [list(row.items()) for row in RECORDS]
    assert [row["subtask_a"] or None for row in rows] == LABELS
    assert [row["skipped"] for row in rows if not row["subtask_a"]] == ["blank"]


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.text(st.sampled_from("a ,;\t\"'\\\r\n\0\x1b=\u2028é😍")), min_size=1))
def test_any_text_comes_back(classifier, tmp_path_factory, texts):
    folder = tmp_path_factory.mktemp("any")
    path = save([{"id": "1", "text": text} for text in texts], folder / "in.csv")
    for output in FORMATS:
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
    assert seen == [2048, 4096, 4900]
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
    with pytest.raises(OlidError, match="line 1001: the result would overwrite the key 'span'"):
        label([{"text": "a"}] * 1000 + [{"text": "a", "span": 1}], "jsonl", "jsonl")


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
