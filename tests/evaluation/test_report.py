import numpy as np

from olid_hf.evaluation.answers import Answers
from olid_hf.evaluation.report import build_report
from olid_hf.evaluation.report_tables import cross_corpus_table
from olid_hf.heads import OLID

ROWS = [{"id": str(x), "text": "a post", "subtask_a": ("NOT", "OFF")[x % 2]} for x in range(4)]
RIGHT = np.eye(2)[[0, 1, 0, 1]]


def test_each_system_keeps_its_row_its_lead_and_a_roc_auc_of_zero():
    given = [("mine", RIGHT), ("mine", RIGHT), ("backwards", 1 - RIGHT)]
    systems = [Answers(name, scores.argmax(1), scores) for name, scores in given]
    table = cross_corpus_table({"toy": build_report(ROWS, OLID[0], systems, {}, mistakes=0)})
    assert [(name, lead[:6], auc) for name, _, lead, auc in table.rows] == [
        ("mine", "", "1.000"),
        ("mine (2)", "+0.000", "1.000"),
        ("backwards", "+1.000", "0.000"),
    ]
