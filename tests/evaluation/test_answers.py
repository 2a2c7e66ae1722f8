import pytest

from olid_hf.errors import OlidError
from olid_hf.evaluation.answers import file_answers
from olid_hf.heads import OLID

ROWS = [
    {"id": "007", "subtask_a": "OFF", "subtask_b": "UNT"},
    {"id": "8", "subtask_a": "NOT", "subtask_b": None},
]


def answers(tmp_path, content, name="p.csv", rows=ROWS, level="a"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return file_answers(tmp_path / name, rows, OLID.named(level))


@pytest.mark.parametrize(
    "content",
    [
        "007,OFF\n8,NOT\n",
        "\ufeff8;not\r\n007;off\r\n\r\n",
        "007\t1\n8\t0",
        "ID, Label\n007, OFF\n8, NOT\n",
        "tweet_id,label,Prediction\n007,NOT,true\n8,OFF,false\n",
        "007,OFF\n8.0,NOT\n",
        ",id,pred\n0,007,1.0\n1,8,0.0\n",
    ],
)
def test_files_as_people_save_them_read_alike(tmp_path, content):
    found = answers(tmp_path, content)
    assert (found.predicted.tolist(), found.probabilities) == ([1, 0], None)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.csv", "id;label;score_OFF\n007;OFF;0,75\n8;NOT;2.5E-1\n"),
        ("p.csv", "id,score_NOT\n007,0.25\n8,0.75\n"),
        (
            "p.jsonl",
            '{"id": "007", "label": "OFF", "scores": {"NOT": 0.25, "OFF": 0.75}}\n'
            '{"id": 8, "label": 0, "scores": {"NOT": 0.75}}',
        ),
    ],
)
def test_scores_are_read_and_completed(tmp_path, name, content):
    found = answers(tmp_path, content, name)
    assert found.probabilities.tolist() == [[0.25, 0.75], [0.75, 0.25]]
    assert found.predicted.tolist() == [1, 0]


def test_rows_that_a_level_does_not_apply_to_need_no_answer(tmp_path):
    for content in ("007,UNT\n", "8,\n007,UNT\n"):
        assert answers(tmp_path, content, level="b").predicted.tolist() == [1]


def test_every_kind_of_mismatch_is_named_at_once(tmp_path):
    with pytest.raises(OlidError) as error:
        answers(tmp_path, "7,OFF\n8,NOT\n8,NOT\n", rows=[*ROWS, ROWS[1]])
    assert str(error.value).splitlines()[1:5] == [
        "  1 repeated in the labelled data: '8'",
        "  1 repeated in the predictions: '8'",
        "  1 missing from the predictions: '007'",
        "  1 not in the labelled data: '7'",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("007,MAYBE\n8,?\n", "line 1, id '007': unknown label 'MAYBE'.*\n.*line 2, id '8'"),
        ("007,OFF\n8,TIN\n", "pass --subtask b"),
        ("007,GRP\n", "pass --subtask c"),
        ("007,\n8,NOT\n", "line 1, id '007': no prediction"),
        ("id,label\n", "2 missing from the predictions"),
        ("", "is empty"),
        ("text,label\nhello,OFF\n", "no id column"),
        ("id,verdict\n007,OFF\n", "--prediction-column, or .* --score-column"),
        ("id,label,score_OFF\n007,OFF,75\n8,NOT,0\n", "score for OFF is '75'"),
        ("id,label,score_OFF\n007,OFF,1\n8,NOT,nan\n", "line 3, id '8': the score"),
        ("007,OFF\n8,NÖT\n".encode("cp1252"), "give --prediction-encoding"),
    ],
)
def test_a_fault_is_named(tmp_path, content, message):
    with pytest.raises(OlidError, match=message):
        answers(tmp_path, content)
