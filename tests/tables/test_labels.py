from pathlib import Path

import pytest

from olid_hf import OlidError
from olid_hf.data.catalogue import read_olid
from olid_hf.heads import KNOWN, OLID, Head, Heads
from olid_hf.tables.labels import read_labelled
from olid_hf.tables.own_heads import read_heads, with_categories


@pytest.fixture
def read(tmp_path):
    def read_content(content, name="labelled.csv", **options):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return read_labelled(tmp_path / name, **options)

    return read_content


def paths(rows):
    return [(row["subtask_a"], row["subtask_b"], row["subtask_c"]) for row in rows]


def test_a_label_implies_the_levels_above_it(read):
    rows = read("Text;Label\na;not\nb; Off\nc;UNT\nd;tin\ne;GRP\n")
    assert [row["id"] for row in rows] == ["1", "2", "3", "4", "5"]
    assert paths(rows) == [
        ("NOT", None, None),
        ("OFF", None, None),
        ("OFF", "UNT", None),
        ("OFF", "TIN", None),
        ("OFF", "TIN", "GRP"),
    ]


@pytest.mark.parametrize(
    ("no", "yes"), [("0", "1"), ("0.0", "1.0"), ("false", "true"), ('"No"', '"YES"')]
)
def test_yes_or_no_is_level_a(read, no, yes):
    content = f'{{"id": 7, "text": "a", "rude": {no}}}\n{{"id": 8, "text": "b", "rude": {yes}}}\n'
    rows = read(content, "labelled.jsonl", label_column="rude")
    assert [(row["id"], row["subtask_a"]) for row in rows] == [("7", "NOT"), ("8", "OFF")]


def test_a_spreadsheets_tab_separated_txt_is_a_table(read):
    assert paths(read("text\tlabel\r\na, b\tOFF\r\n", "export.txt")) == [("OFF", None, None)]


def test_olid_itself_reads_as_a_labelled_file(olid_dir):
    assert read_labelled(Path(olid_dir) / "olid-training-v1.0.tsv") == read_olid("train")


def test_labels_beside_predictions_are_the_ones_read(read):
    assert paths(read("text,label,subtask_a,score_OFF\na,NOT,OFF,0.9\n")) == [("NOT", None, None)]


def test_the_review_pages_latest_corrections_win_over_older_labels(read):
    content = "text,label,reviewed_label,reviewed_reviewed_label,subtask_a\na,OFF,OFF,NOT,OFF\n"
    assert paths(read(content)) == [("NOT", None, None)]
    assert paths(read(content, label_column="label")) == [("OFF", None, None)]


def test_a_models_own_answers_are_pointed_out(read, caplog):
    read("text,subtask_a\na,OFF\n")
    assert not caplog.text
    assert paths(read("text,subtask_a,score_OFF\na,OFF,0.9\n")) == [("OFF", None, None)]
    assert "a model's own answers" in caplog.text


def test_unusable_rows_are_kept_and_reported(read, caplog):
    rows = read("id,text,label\n01,a,OFF\n02,b,\n03, ,NOT\n")
    assert [(row["id"], row["subtask_a"]) for row in rows] == [
        ("01", "OFF"),
        ("02", None),
        ("03", None),
    ]
    assert "not used: 2" in caplog.text
    assert "line 3" in caplog.text


@pytest.mark.parametrize(
    ("content", "subtask", "message"),
    [
        ("text,label\na,OFF\nb,spam\n", None, "line 3: unknown label 'spam'"),
        ("text,label\na,1\n", "b", "line 2: unknown label '1'"),
        ("text,subtask_a\na,IND\n", None, "Use NOT, OFF"),
        ("text,subtask_a,subtask_b\na,NOT,TIN\n", None, "line 2: TIN applies only to OFF posts"),
        ("text,label\na,OFF\n", "c", "no post with a label for level c"),
        ("text,label\n", None, "no post with a label for level a"),
        ("text,verdict\na,OFF\n", None, "'verdict'.*--label-column"),
    ],
)
def test_bad_labels_are_named(read, content, subtask, message):
    with pytest.raises(OlidError, match=message):
        read(content, subtask=subtask)


def test_a_title_is_skipped_and_nested_fields_are_read(read):
    assert paths(read("My export\n\ntext,label\na,OFF\n", skip_rows=2)) == [("OFF", None, None)]
    content = '[{"data": {"body": "a"}, "mod": {"verdict": "UNT"}}]'
    (row,) = read(content, "posts.json", text_column="data.body", label_column="mod.verdict")
    assert (row["text"], row["subtask_b"]) == ("a", "UNT")


def test_a_category_is_a_column_of_its_own_or_one_of_the_labels(read):
    heads = with_categories(OLID, ["spam", "threat", "ads"])
    content = "text,label,ads\na,junk,\nb,ok,0.25\nc,threat,no\nd,,yes\n"
    rows = read(content, heads=heads, label_map={"JUNK": "spam", "OK": "NOT"})
    assert [row["subtask_a"] for row in rows] == [None, "NOT", "OFF", None]
    assert [row["probabilities"] for row in rows] == [
        {"spam": 1, "threat": 0},
        {"spam": 0, "threat": 0, "ads": 0.25},
        {"spam": 0, "threat": 1, "ads": 0},
        {"ads": 1},
    ]


TOPICS = Heads([Head("topic", ("pets", "None")), Head("pet", ("cat", "dog"), parent="pets")])


def test_any_head_takes_hard_soft_and_unknown_labels(read):
    content = "text,topic,pet,cat,dog\na,none,,,\nb,,Dog,,\nc,pets,,0.7,0.3\nd,pets,n/a,,\n"
    rows = read(content, heads=TOPICS)
    found = [(row["topic"], row["pet"]) for row in rows]
    assert found == [("None", None), ("pets", "dog"), ("pets", "cat"), ("pets", None)]
    assert rows[2]["probabilities"] == {"cat": 0.7, "dog": 0.3}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,topic,pet\na,none,cat\n", "cat applies only to pets posts"),
        ("text,cat,dog\na,0.7,0.7\n", "summing to 1"),
        ("text,cat,dog\na,70%,30%\n", "'cat' holds '70%'"),
        ("text,topic\na,1\n", "unknown label '1' in 'topic'. Use pets, None."),
    ],
)
def test_bad_labels_on_any_head_are_named(read, content, message):
    with pytest.raises(OlidError, match=message):
        read(content, heads=TOPICS)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('name = "x"', "'labels' is missing"),
        ('name = "x"\nlabels = ["p"]', "too few labels"),
        ('name = "x"\nlabels = [1, 2]', "words in quotes"),
        ('name = "x"\nlabels = ["p", "P"]', "only in case"),
        ('name = "../x"\nlabels = ["p", "q"]', "letters, digits"),
        ('name = "text"\nlabels = ["p", "q"]', "'text' is taken"),
        ('name = "a"\nlabels = ["p", "q"]', "'a' is taken"),
        ('name = "x"\nlabels = ["p", "q"]\nparent = "r"', "no head has the label 'r'"),
        ('name = "x"\nlabels = ["p", "q"]\nexclusive = "no"', "true or false"),
    ],
)
def test_a_fault_in_a_heads_file_is_named(table, message, tmp_path):
    (tmp_path / "heads.toml").write_text(f"[[heads]]\n{table}")
    with pytest.raises(OlidError, match=message):
        read_heads(tmp_path / "heads.toml")


def test_each_unknown_label_is_named_once_and_the_list_is_bounded(read):
    labels = ["spam", "OFF", "spam", *(f"x{number}" for number in range(20))]
    with pytest.raises(OlidError) as error:
        read("text,label\n" + "".join(f"a,{label}\n" for label in labels))
    first, second, *_, last = lines = str(error.value).splitlines()
    assert "line 2: unknown label 'spam'" in first
    assert first.endswith("(2 such rows)")
    assert "line 5: unknown label 'x0'" in second
    assert (len(lines), last) == (11, "Rows with other faults: 11.")


def test_self_harm_does_not_make_a_post_offensive_and_english_is_no_label(tmp_path):
    path = tmp_path / "posts.csv"
    path.write_text("text,label,english\na,self_harm,True\nb,threat,False\n")
    rows = read_labelled(path, heads=KNOWN)
    assert [row["subtask_a"] for row in rows] == [None, "OFF"]
    assert [row["probabilities"].keys() & {"english"} for row in rows] == [set(), set()]
