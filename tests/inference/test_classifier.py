import math
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas
import pytest

from olid_hf import Classifier, OlidError, Prediction
from olid_hf.inference.classifier import MAX_CHARACTERS

POSTS = ["what a fine day it is", "you idiot", "damn", "those clowns are at it again today"]
PATHS = [("NOT", None, None), ("OFF", "TIN", "IND"), ("OFF", "UNT", None), ("OFF", "TIN", "GRP")]


def paths(predictions):
    return [(p.subtask_a, p.subtask_b, p.subtask_c) for p in predictions]


def test_labels_stop_where_the_hierarchy_does(classifier):
    assert classifier.levels == ("a", "b", "c")
    assert paths(classifier.predict(POSTS)) == PATHS


def test_scores_are_a_softmax_within_each_level(classifier):
    (prediction,) = classifier.predict(["damn"])
    e, total = math.e, 1 + 1 / math.e + math.e
    assert prediction.scores == pytest.approx(
        {"NOT": 1 / (1 + e), "OFF": e / (1 + e), "TIN": 1 / (1 + e**2), "UNT": e**2 / (1 + e**2)}
        | {"IND": 1 / total, "GRP": 1 / e / total, "OTH": e / total}
    )
    assert prediction.span is None


def test_a_subtask_takes_the_levels_above_as_given(classifier):
    posts = ["fine", "damn"]
    assert paths(classifier.predict(posts, "b")) == [("OFF", "TIN", "IND"), ("OFF", "UNT", None)]
    assert paths(classifier.predict(posts, "c")) == [("OFF", "TIN", "IND"), ("OFF", "TIN", "OTH")]


def test_a_post_at_the_threshold_is_flagged(classifier):
    score = classifier.predict(["damn"])[0].scores["OFF"]
    assert paths(classifier.predict(["damn"], threshold=score)) == [("OFF", "UNT", None)]
    assert paths(classifier.predict(["damn"], threshold=score + 1e-9)) == [("NOT", None, None)]
    assert paths(classifier.predict(["fine"], threshold=0)) == [("OFF", "TIN", "IND")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 50}, "from 0 to 1"),
        ({"threshold": math.nan}, "from 0 to 1"),
        ({"threshold": 0.5, "subtask": "c"}, "does not apply to level c"),
        ({"subtask": "d"}, "Choose from: a, b, c"),
    ],
)
def test_bad_options(classifier, options, message):
    with pytest.raises(OlidError, match=message):
        classifier.predict(POSTS, **options)


@pytest.mark.parametrize("container", [tuple, iter, np.array, pandas.Series])
def test_any_column_of_strings_will_do(classifier, container):
    assert paths(classifier.predict(container(POSTS))) == PATHS


def test_the_answer_is_always_a_list(classifier):
    assert classifier.predict("you idiot") == classifier.predict(["you idiot"])
    assert classifier.predict([]) == []


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["a", None], "Item 1 is None"),
        (pandas.Series(["a", "b", None]), "Item 2 is nan.*fillna"),
        ([b"a"], "Item 0 is b'a'"),
        (pandas.DataFrame({"text": ["a"]}), "not DataFrame"),
        ({"text": ["a"]}, "not dict"),
        (None, "not NoneType"),
    ],
)
def test_what_is_not_text_is_named(classifier, texts, message):
    with pytest.raises(OlidError, match=message):
        classifier.predict(texts)


def test_blank_and_oversized_posts_get_a_reason_and_no_label(classifier):
    longest = "idiot".rjust(MAX_CHARACTERS)
    posts = ["", " \n", longest + "!", longest]
    with pytest.warns(UserWarning, match="100,000 characters"):
        *skipped, last = classifier.predict(posts)
    assert skipped == [Prediction(skipped=reason) for reason in ("blank", "blank", "too long")]
    assert last.subtask_a == "OFF"
    assert posts[2] == longest + "!"


def test_odd_text_is_still_read(classifier):
    no_tokens, half_an_emoji = classifier.predict(["@USER", "idiot \ud83d"])
    assert (no_tokens.subtask_a, half_an_emoji.subtask_a) == ("NOT", "OFF")


def test_order_survives_batching_and_threads(folder, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    classifier = Classifier(folder)
    picks = np.random.default_rng(0).integers(len(POSTS), size=(4, 5000)).tolist()
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(classifier.predict, ([POSTS[i] for i in row] for row in picks))
    assert [paths(answer) for answer in answers] == [[PATHS[i] for i in row] for row in picks]


def test_a_pickle_loads_elsewhere_and_changes_with_the_weights(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    pickled = pickle.dumps(Classifier(folder.name))
    monkeypatch.chdir(folder)
    assert paths(pickle.loads(pickled).predict(POSTS)) == PATHS
    assert pickle.dumps(Classifier(folder)) == pickled
    os.utime(folder / "model.onnx", (1, 1))
    assert pickle.dumps(Classifier(folder)) != pickled


def test_dataset_columns_and_parallel_map(classifier):
    from datasets import Dataset

    dataset = Dataset.from_dict({"text": POSTS * 3})
    assert paths(classifier.predict(dataset["text"])) == PATHS * 3
    labelled = dataset.map(
        lambda batch: {"a": [p.subtask_a for p in classifier.predict(batch["text"])]},
        batched=True,
        num_proc=2,
    )
    assert list(labelled["a"]) == ["NOT", "OFF", "OFF", "OFF"] * 3


def test_onnx_checkpoints_need_no_heavy_library(folder):
    script = (
        "import sys, olid_hf; olid_hf.Classifier(sys.argv[1]).predict(['a']); "
        "print({'torch', 'transformers', 'datasets', 'pandas', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, folder], text=True) == "set()\n"
