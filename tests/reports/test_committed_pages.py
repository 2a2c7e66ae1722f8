"""The checkout's pages, records and default model agree. `python -m reports` rewrites the pages."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from olid_hf.evaluation.saved_records import read_records
from olid_hf.evaluation.scores import score
from olid_hf.inference.checkpoint import BUILT_IN
from olid_hf.publishing.cards.reliability import curves
from olid_hf.publishing.results import confusion_grid
from reports.comparisons import read_comparisons, write_comparisons
from reports.pages import generated_pages

ROOT = Path(__file__).parents[2]


def test_the_pages_are_what_the_records_give():
    pages = generated_pages(ROOT)
    assert {ROOT / "README.md", *ROOT.glob("model_cards/*/README.md")} <= pages.keys()
    for path, text in pages.items():
        assert path.read_text("utf-8") == text, path


def test_the_picture_shows_the_records_matrices():
    drawn = Image.open(ROOT / "docs" / "confusion.png").info["Description"]
    assert drawn == json.dumps(confusion_grid(read_records(ROOT)))


def test_the_reliability_pictures_show_the_records_points():
    runs = {ROOT / "model_cards" / name: run for name, run in read_records(ROOT).items()}
    runs |= {Path(folder): runs[ROOT / "model_cards" / name] for name, folder in BUILT_IN.items()}
    for folder, run in runs.items():
        picture = folder / "reliability.png"
        drawn = json.loads(Image.open(picture).info["Description"]) if picture.exists() else {}
        assert drawn == curves(run), folder


def test_a_records_scores_are_those_of_its_confusion_matrix():
    records = (record for heads in read_records(ROOT).values() for record in heads.values())
    runs = [record for record in records if record["head"]["exclusive"]]
    assert runs
    for scores in filter(None, (run[part] for run in runs for part in ("cv", "test"))):
        counts = np.array(scores["confusion"])
        true, predicted = np.indices(counts.shape).reshape(2, -1).repeat(counts.ravel(), axis=1)
        again = score(true, predicted, scores["labels"])
        assert (again.macro_f1, again.accuracy) == pytest.approx(
            (scores["macro_f1"], scores["accuracy"])
        )


def test_the_comparisons_are_what_the_records_give(olid_dir, tmp_path):
    for folder in ("model_cards", "benchmarks"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    write_comparisons(tmp_path)

    def figures(root):
        parts = [one[part] for one in read_comparisons(root) for part in ("cv", "test")]
        return np.array([[part["difference"], *part["interval"]] for part in parts if part])

    # Another NumPy may draw other resamples.
    assert figures(ROOT) == pytest.approx(figures(tmp_path), abs=0.005)
