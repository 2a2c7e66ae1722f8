"""The benchmarks measure what they say, and the pages show what the records hold."""

import json
from pathlib import Path
from random import Random

import numpy as np
import pytest
from keyword_model import keyword_checkpoint, moderation_checkpoint
from PIL import Image
from scipy.special import expit

from benchmarks import accuracy, level_b, long_posts, olid, pages
from benchmarks.__main__ import OF_MODELS
from benchmarks.pages import RECORDS, ROOT
from olid_hf import Classifier, OlidError
from olid_hf.data.folds import make_corpus
from olid_hf.evaluation.figures import reliability_curves
from olid_hf.evaluation.records import read_records
from olid_hf.evaluation.scores import score
from olid_hf.heads import known_heads
from olid_hf.inference.checkpoint import BUILT_IN, locate, model_sha256
from olid_hf.publishing.results import confusion_grid
from olid_hf.saving import read_json


def test_the_pages_are_what_the_records_give():
    files = pages.generated_files()
    assert {ROOT / "README.md", ROOT / "docs" / "results.md"} <= files.keys()
    for path, text in files.items():
        assert path.read_text("utf-8") == text, f"{path}: run python -m benchmarks pages"


def test_only_the_marked_parts_of_a_page_are_rewritten(tmp_path, monkeypatch):
    (tmp_path / "model_cards").symlink_to(ROOT / "model_cards")
    monkeypatch.setattr(pages, "ROOT", tmp_path)
    part = "<!-- generated: scale -->\nstale\n<!-- end -->\n"
    (tmp_path / "README.md").write_text(f"Before\n{part}Between\n{part}After\n")
    text = pages.generated_files()[tmp_path / "README.md"]
    assert text.startswith("Before\n<!-- generated: scale -->\n|")
    assert "\n<!-- end -->\nBetween\n" in text
    assert text.endswith("\n<!-- end -->\nAfter\n")
    assert (text.count("Peak MB"), text.count("stale")) == (2, 0)


def test_the_pictures_show_the_records():
    def drawn(path):
        return json.loads(Image.open(path).info["Description"])

    records = read_records(ROOT)
    assert drawn(ROOT / "docs" / "confusion.png") == json.loads(json.dumps(confusion_grid(records)))
    for name, folder in BUILT_IN.items():
        assert drawn(Path(folder, "reliability.png")) == reliability_curves(records[name])


def test_a_records_scores_are_those_of_its_confusion_matrix():
    records = [x for run in read_records(ROOT).values() for x in run.values() if x.head.exclusive]
    assert records
    for scores in filter(None, (part for x in records for part in (x.cv, x.test))):
        counts = np.array(scores.confusion)
        true, predicted = np.indices(counts.shape).reshape(2, -1).repeat(counts.ravel(), axis=1)
        again = score(true, predicted, scores.labels)
        assert (again.macro_f1, again.accuracy) == pytest.approx((scores.macro_f1, scores.accuracy))


def test_the_comparisons_are_what_the_records_give(olid_dir):
    def figures(comparisons):
        parts = [one[part] for one in comparisons for part in ("cv", "test")]
        return np.array([[part["difference"], *part["interval"]] for part in parts if part])

    fresh = olid.comparisons()
    assert {one["change"] for one in fresh} == olid.PAIRS.keys()
    # A verdict goes by held-out posts wherever two systems share a fold, as BERT does one.
    assert {one["first"] for one in fresh if not one["cv"]} == {"default"}
    saved, fresh = figures(read_json(RECORDS / "comparisons.json")), figures(fresh)
    assert saved[:, 0] == pytest.approx(fresh[:, 0])
    assert saved == pytest.approx(fresh, abs=0.005)  # Another NumPy may draw other resamples.


def test_predictions_that_do_not_give_a_records_scores_are_refused(olid_dir, monkeypatch):
    records = read_records(ROOT)
    test = records["bilstm"]["a"].test
    test.predictions = test.predictions[::-1]
    monkeypatch.setattr(olid, "read_records", lambda root: records)
    with pytest.raises(OlidError, match="level a do not give its scores"):
        olid.comparisons()


@pytest.mark.parametrize(
    ("name", "model"), [(name, x) for name, (_, models) in OF_MODELS.items() for x in models]
)
def test_the_record_is_of_the_model_that_ships(name, model):
    measured = read_json(RECORDS / model / f"{name}.json")["model_sha256"]
    assert measured == model_sha256(locate(model)), "run python -m benchmarks"


def test_an_epoch_that_is_chosen_on_the_scored_fold_flatters():
    rows = [{"text": "", "subtask_a": label} for label in ("NOT", "OFF") * 10]
    corpus = make_corpus("toy", rows, [], known_heads("a"), seed=0)
    right = np.eye(2)[[0, 1] * 10]
    # Each epoch gets one fold right, and the others wrong.
    epochs = np.array([np.where(corpus.folds[:, None] == x, right, 1 - right) for x in range(5)])
    found = level_b._choices(epochs, corpus)["without_offsets"]
    assert (found["chosen_on_the_scored_fold"], found["chosen_on_other_folds"]) == (1, 0)


def test_an_insult_is_found_only_if_it_is_itself_marked(tmp_path):
    classifier = Classifier(moderation_checkpoint(tmp_path), "standard")
    insults = ["You idiot.", "You unknown word."]
    for host in ("All is fine. " * 100, "What an idiot. " + "All is fine. " * 100):
        trial = long_posts.insult_trial(classifier, [host], insults, Random(0))
        assert trial == {"posts": 2, "found": 1, "held_alone": 0.5}


def test_the_prose_that_is_chosen_by_is_not_the_prose_that_is_reported(corpora_dir):
    chosen_by, reported = (long_posts.calm_documents("de", side) for side in (True, False))
    assert len(chosen_by) == len(reported) == 20
    assert set(chosen_by).isdisjoint(reported)


def test_faithfulness_of_a_model_that_reads_one_word(tmp_path, monkeypatch):
    posts = ["a b c d idiot e f g h i", "a b c d e f g h i j"] * 200
    monkeypatch.setattr(accuracy, "tweets", lambda: posts)
    record = accuracy.measure_faithfulness(keyword_checkpoint(tmp_path))
    assert record["posts"] == 200
    for removal in record["removals"]:
        assert removal["top"] == pytest.approx({"score": expit(-4), "flagged": 0})
        assert removal["random"]["flagged"] == pytest.approx(1 - removal["words"] / 10, abs=0.08)
