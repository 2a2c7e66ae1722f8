import pickle
from types import SimpleNamespace

import numpy as np
import pytest

from olid_hf import MacroF1, OlidError

TRUE, PREDICTED, F1 = [0, 0, 0, 1], [0, 0, 1, 1], (4 / 5 + 2 / 3) / 2


def test_compute_skips_rows_without_a_label():
    result = MacroF1().compute(predictions=[*PREDICTED, 1], references=[*TRUE, -100])
    assert result == {"macro_f1": pytest.approx(F1)}


def test_metrics_in_use_at_once_share_no_file(tmp_path):
    first, second = MacroF1(cache_dir=tmp_path), MacroF1(cache_dir=tmp_path)
    first.add_batch(predictions=PREDICTED, references=TRUE)
    second.add_batch(predictions=TRUE, references=TRUE)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
    assert first.compute() == {"macro_f1": pytest.approx(F1)}
    assert second.compute() == {"macro_f1": 1}


@pytest.mark.parametrize("extra_outputs", [False, True])
def test_for_trainer_takes_logits(extra_outputs):
    logits = np.eye(2)[PREDICTED]
    outputs = (logits, np.zeros((4, 7))) if extra_outputs else logits
    for_trainer = pickle.loads(pickle.dumps(MacroF1().for_trainer))
    for _ in range(2):
        result = for_trainer(SimpleNamespace(predictions=outputs, label_ids=np.array(TRUE)))
        assert result == {"macro_f1": pytest.approx(F1)}


def test_for_trainer_averages_the_levels_that_have_labels():
    labels = np.array([TRUE, [-100, -100, -100, 1], [-100] * 4]).T
    level_logits = np.hstack([np.eye(2)[PREDICTED], np.eye(2)[[1] * 4], np.zeros((4, 3))])
    outputs = (level_logits[:, :2], level_logits)
    result = MacroF1().for_trainer(SimpleNamespace(predictions=outputs, label_ids=labels))
    assert result == pytest.approx({"macro_f1": (F1 + 1) / 2, "macro_f1_a": F1, "macro_f1_b": 1})
    with pytest.raises(OlidError, match="three levels"):
        MacroF1().for_trainer(SimpleNamespace(predictions=outputs[0], label_ids=labels))
