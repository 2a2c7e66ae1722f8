from pathlib import Path

import pytest
from toy_corpus import olid_hf

from olid_hf import OlidError
from olid_hf.saving import read_json
from olid_hf.training.experiments import EXPERIMENTS, record_path
from olid_hf.training.job import make_job

ROOT = Path(__file__).parents[2]


def test_a_quick_run_publishes_nothing(olid_dir, tmp_path):
    printed = olid_hf("reproduce", "--recipe", "tfidf", "--quick", "--output", tmp_path)
    assert printed.count("these figures mean nothing") == 3
    assert [path.name for path in tmp_path.iterdir()] == ["runs"]


def test_a_record_is_filed_once_and_repeats_the_committed_one(olid_dir, tmp_path):
    command = ["reproduce", "--recipe", "tfidf", "--subtask", "C", "--output", tmp_path]
    assert "1 of 1 experiments to run" in olid_hf(*command)
    new, committed = (read_json(root / "model_cards/tfidf/c.json") for root in (tmp_path, ROOT))
    for split in ("cv", "test"):
        assert new[split]["macro_f1"] == pytest.approx(committed[split]["macro_f1"], abs=0.005)
    assert f"{new['test']['macro_f1']:.3f}"[1:] in (tmp_path / "docs/results.md").read_text()
    assert "0 of 1 experiments to run" in olid_hf(*command)


def test_every_experiment_has_a_record_made_with_todays_recipe(olid_dir, corpora_dir):
    corpora = {level: make_job(EXPERIMENTS[0][0], level).corpus for level in "abc"}
    for recipe, level in EXPERIMENTS:
        record = read_json(record_path(ROOT, (recipe, level)))
        assert not record["quick"]
        corpus = make_job(recipe, level).corpus if recipe.corpora else corpora[level]
        assert record["data"] == corpus.description
        if recipe.architecture != "tfidf":
            for name in ("config", "dropout", "learning_rate", "batch_size", "epochs", "balance"):
                assert record["settings"].get(name) == getattr(recipe, name, None), name


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--recipe lstm", "no experiment 'lstm'"),
        ("--subtask d", "no level 'd'"),
        ("--recipe bilstm-pos --subtask a", "no bilstm-pos on level a"),
    ],
)
def test_a_choice_that_the_tables_lack_is_named(options, message, tmp_path):
    with pytest.raises(OlidError, match=message):
        olid_hf("reproduce", *options.split(), "--output", tmp_path)
