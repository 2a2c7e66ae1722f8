import json

import pytest
from PIL import Image
from simulated_records import add_record

from olid_hf import OlidError
from olid_hf.publishing.results import write_results
from olid_hf.training.experiments import EXPERIMENTS


def page_of(root):
    assert write_results(root)
    return (root / "docs" / "results.md").read_text("utf-8")


def test_a_users_page_sets_their_runs_beside_the_papers(tmp_path):
    add_record(tmp_path, "tfidf", "a")
    page_of(tmp_path)
    cv = add_record(tmp_path, "bilstm", "a").cv
    page = page_of(tmp_path)
    assert f"| bilstm | A | 0.749 | {cv.macro_f1:.3f} | {cv.macro_f1_without_offsets:.3f} |" in page
    assert "| tfidf | A |" in page
    assert "Yaojie Zhang" in page
    assert "Paper 2" not in page


def test_every_experiment_gets_its_figures(tmp_path):
    runs = [(recipe.name, level) for recipe, level in EXPERIMENTS] + [("default", "c")]
    records = {
        run: add_record(tmp_path, *run, skill=1 + index / 25) for index, run in enumerate(runs)
    }
    page = page_of(tmp_path)
    for (name, level), x in records.items():
        assert f"| {name} | {level.upper()} | {x.cv.macro_f1:.3f} | {x.test.macro_f1:.3f} (" in page
    panels = json.loads(Image.open(tmp_path / "docs" / "confusion.png").info["Description"])
    assert panels[0][2][2] == records["default", "c"].test.confusion


@pytest.mark.parametrize(("fits", "words"), [(1, "one fold"), (2, "two folds")])
def test_fewer_folds_are_marked(tmp_path, fits, words):
    record = add_record(tmp_path, "bert", "a", fits=fits)
    assert f"{record.cv.macro_f1:.3f}, {words}" in page_of(tmp_path)


def test_what_must_not_be_published_is_left_out(tmp_path):
    empty = page_of(tmp_path)
    add_record(tmp_path, "bilstm", "a", quick=True)
    add_record(tmp_path, "bert", "a", data="mine.csv")
    assert page_of(tmp_path) == empty


def test_a_page_that_something_else_wrote_is_kept(tmp_path):
    add_record(tmp_path, "tfidf", "a")
    page = tmp_path / "docs" / "results.md"
    page.parent.mkdir()
    page.write_text("My notes")
    assert not write_results(tmp_path)
    assert page.read_text() == "My notes"


@pytest.mark.parametrize("content", ["", "[]", '{"format_version": 2, "seed": 0}'])
def test_a_damaged_record_is_named(tmp_path, content):
    add_record(tmp_path, "tfidf", "a")
    (tmp_path / "model_cards" / "tfidf" / "a.json").write_text(content)
    with pytest.raises(OlidError, match=r"a\.json is damaged"):
        write_results(tmp_path)
