"""Each recipe and option, through the command."""

import numpy as np
import pytest
from tiny import tags_or_skip
from toy_corpus import olid_hf
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer, pipeline

from olid_hf import OlidError
from olid_hf.heads import LABELS
from olid_hf.saving import read_json
from olid_hf.training import job, papers
from olid_hf.training.recipes import RECIPES
from olid_hf.training.trainer import OlidTrainer


@pytest.fixture
def train(labelled, vectors, encoder, tmp_path, request):
    def run(name, options=""):
        recipe = RECIPES[name]
        if getattr(recipe, "emoji_vectors", False):
            request.getfixturevalue("emoji_vectors")
        source = ["--vectors", vectors] * hasattr(recipe, "vectors")
        source += ["--encoder", encoder] * hasattr(recipe, "encoder")
        folder = tmp_path / "run"
        olid_hf("train", name, "--input", labelled, *source, *options.split(), "--output", folder)
        return folder

    return run


def listed_words(folder):
    marks = AutoModel.from_pretrained(folder).in_lexicon
    return set(AutoTokenizer.from_pretrained(folder).convert_ids_to_tokens(marks.nonzero()[:, 0]))


@pytest.mark.parametrize(
    ("name", "level"),
    [(name, "abc"[index % 3]) for index, name in enumerate(RECIPES) if name != "fine-tune"],
)
def test_every_recipe_forms_an_ensemble_for_a_pipeline(name, level, train):
    if name == "bilstm-pos":
        tags_or_skip()
    folder = train(name, f"--subtask {level} --fits 2 --quick")
    classify = pipeline("text-classification", model=str(folder), top_k=None)
    assert len(classify.model.members) == 2
    for scores in classify(["you idiot", "so very lovely " * 400]):
        assert {score["label"] for score in scores} == set(LABELS[level])
        assert sum(score["score"] for score in scores) == pytest.approx(1, abs=1e-5)


def test_one_fit_of_bert_is_a_stock_checkpoint(train):
    folder = train("bert", "--fits 1")
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    assert type(model).__name__ == "BertForSequenceClassification"
    record = read_json(folder / "record-a.json")
    assert (record["fits"], np.sum(record["cv"]["confusion"])) == (1, 24)


def test_normalised_bert_splits_hashtags_and_names_emoji(train):
    tokenizer = AutoTokenizer.from_pretrained(train("bert-normalised", "--fits 1 --quick"))
    normalise = tokenizer.backend_tokenizer.normalizer.normalize_str
    assert normalise("#YouIdiot 🖕").lower().split() == ["#", "you", "idiot", "middle", "finger"]


def test_a_refit_learns_from_every_row_for_the_best_number_of_epochs(train, monkeypatch):
    fits, real = [], OlidTrainer.train
    monkeypatch.setattr(OlidTrainer, "train", lambda self: fits.append(self) or real(self))
    train("bilstm", "--refit --fits 1 --epochs 12 --learning-rate 0.1")
    stopped, refitted = fits
    assert len(refitted.train_dataset) == len(stopped.train_dataset) + len(stopped.eval_dataset)
    assert refitted.eval_dataset is None
    steps = stopped.state.global_step / stopped.state.epoch
    assert refitted.state.epoch == stopped.state.best_global_step / steps


def test_a_dictionary_is_learned_from_the_labels(train):
    folder = train("lexicon-position", "--fits 1 --epochs 1")
    assert listed_words(folder) == {"stupid", "idiot", "moron", "day"}


def test_the_users_dictionary_is_saved_even_where_it_has_no_vector(train, tmp_path):
    (tmp_path / "words.txt").write_text("\ufeffIdiot\r\n\r\nnumpty\r\n", encoding="utf-8")
    folder = train("lexicon-attention", f"--fits 1 --epochs 1 --lexicon {tmp_path}/words.txt")
    assert listed_words(folder) == {"idiot", "numpty"}


def test_the_search_scores_each_setting_and_puts_the_best_first(train, monkeypatch):
    monkeypatch.setattr(papers, "BATCH_SIZES", (16, 64))
    monkeypatch.setattr(papers, "DROPOUTS", (0.1,))
    fits, real = [], OlidTrainer.train
    monkeypatch.setattr(OlidTrainer, "train", lambda self: fits.append(self) or real(self))
    record = read_json(train("stacked-bilstm", "--search --fits 1 --epochs 2") / "record-a.json")
    tried = {(one["batch_size"], one["epochs"]) for one in record["search"]}
    assert tried == {(16, 1), (16, 2), (64, 1), (64, 2)}
    best = record["search"][0]
    assert best["macro_f1"] == max(one["macro_f1"] for one in record["search"])
    chosen = fits[-1].recipe
    assert (chosen.batch_size, chosen.epochs) == (best["batch_size"], best["epochs"])


def test_pretraining_changes_the_encoder_that_the_folds_start_from(train, encoder, tmp_path):
    (tmp_path / "posts.txt").write_text(
        "".join(f"you are {'very ' * n}lovely\n" for n in range(600))
    )
    folder = train("hierarchical", f"--unlabelled {tmp_path}/posts.txt --fits 1 --quick")
    before, after = (
        AutoModel.from_pretrained(path).get_input_embeddings().weight
        for path in (encoder, folder / "folds" / "pretraining")
    )
    assert 0 < (before - after).abs().max() < 0.01


def test_a_quick_run_on_a_small_corpus_blames_its_sample(olid_dir, monkeypatch):
    monkeypatch.setattr(job, "QUICK_SHARE", 5000)
    with pytest.raises(OlidError, match=r"--quick keeps one post in 5000.*--epochs 1"):
        job.make_job(RECIPES["bilstm"], "a", quick=True)
