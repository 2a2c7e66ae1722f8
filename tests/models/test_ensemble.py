"""The soft vote, and the offsets that turn it into a decision."""

import pytest
import torch
from safetensors.torch import load_file
from tiny import TEXTS, tiny_model, tiny_tokenizer
from transformers import AutoModelForSequenceClassification

from olid_hf import Classifier
from olid_hf.models.base import add_class_offsets
from olid_hf.models.ensemble import OlidEnsembleForSequenceClassification as Ensemble

close = torch.testing.assert_close


def batch(name):
    return tiny_tokenizer(name)(TEXTS, padding=True, return_tensors="pt")


def members(name):
    return [tiny_model(name, seed) for seed in range(3)]


@pytest.mark.parametrize("name", ["double-attention", "bilstm-pos", "bert"])
def test_the_vote_is_the_mean_of_probabilities(name):
    folds, inputs = members(name), batch(name)
    expected = sum(fold(**inputs).logits.softmax(-1) for fold in folds) / 3
    close(Ensemble.from_members(folds)(**inputs).logits.exp(), expected)


def test_each_level_has_its_own_vote():
    folds, inputs = members("student"), batch("student")
    voted = Ensemble.from_members(folds)(**inputs).level_logits.exp()
    for level in (slice(0, 2), slice(2, 4), slice(4, 7)):
        expected = sum(fold(**inputs).level_logits[:, level].softmax(-1) for fold in folds) / 3
        close(voted[:, level], expected)


def test_both_attentions_are_the_members_mean():
    folds, inputs = members("double-attention"), batch("double-attention")
    each = [torch.stack(fold(**inputs, output_attentions=True).attentions) for fold in folds]
    voted = Ensemble.from_members(folds)(**inputs, output_attentions=True).attentions
    close(torch.stack(voted), sum(each) / 3)


def test_a_word_table_is_stored_once_only_if_all_share_it(tmp_path):
    def tables(model):
        model.save_pretrained(tmp_path)
        return sum("embeddings" in key for key in load_file(tmp_path / "model.safetensors"))

    assert tables(tiny_model("ensemble")) == 1
    assert tables(Ensemble.from_members(members("double-attention"))) == 3


@pytest.mark.parametrize("name", ["double-attention", "bert", "ensemble", "bert-ensemble"])
def test_offsets_add_up_and_are_saved(name, tmp_path):
    model, inputs = tiny_model(name), batch(name)
    expected = model(**inputs).logits + torch.tensor([-1.0, 0.75])
    add_class_offsets(model, {"OFF": 0.5})
    add_class_offsets(model, {"NOT": -1.0, "OFF": 0.25})
    model.save_pretrained(tmp_path)
    close(AutoModelForSequenceClassification.from_pretrained(tmp_path)(**inputs).logits, expected)


def test_an_offset_moves_its_own_label_alone():
    model, inputs = tiny_model("student"), batch("student")
    expected = model(**inputs).level_logits + torch.tensor([0, 0, 0, 1, 0, 0, 2])
    add_class_offsets(model, {"OTH": 2.0, "UNT": 1.0})
    close(model(**inputs).level_logits, expected)


@pytest.mark.parametrize(
    ("name", "kind"), [("ensemble", "double-attention"), ("bert-ensemble", "bert")]
)
def test_one_fold_takes_the_offsets_and_leaves_the_ensemble_alone(name, kind):
    ensemble, inputs = tiny_model(name), batch(name)
    before = ensemble(**inputs).logits
    expected = tiny_model(kind)(**inputs).logits + torch.tensor([0, 0.25])
    close(ensemble.member(0)(**inputs).logits, expected)
    close(ensemble(**inputs).logits, before)


def test_independent_labels_are_voted_on_one_by_one():
    folds, inputs = members("windowed"), batch("windowed")
    expected = sum(fold(**inputs).level_logits[:, 7:].sigmoid() for fold in folds) / 3
    close(Ensemble.from_members(folds)(**inputs).level_logits[:, 7:].sigmoid(), expected)


@pytest.mark.parametrize("sternest", range(3))
def test_the_passage_is_that_of_the_member_that_finds_the_post_worst(sternest):
    folds = members("windowed")
    inputs = tiny_tokenizer("windowed")(" ".join(TEXTS), return_tensors="pt")
    folds[sternest].head.bias.data[1] = 20
    passages = [fold(**inputs).passage.tolist() for fold in folds]
    assert passages.count(passages[0]) < 3
    assert Ensemble.from_members(folds)(**inputs).passage.tolist() == passages[sternest]


@pytest.mark.parametrize(("labels", "head"), [(["NOT", "OFF"], "a"), (["calm", "rude"], "label")])
def test_stock_classifiers_need_only_their_labels(labels, head, tmp_path):
    folds = members("bert")
    for fold in folds:
        del fold.config.level_labels, fold.config.olid_format_version
        fold.config.id2label = dict(enumerate(labels))
    expected = sum(fold(**batch("bert")).logits[0].softmax(-1) for fold in folds) / 3
    Ensemble.from_members(folds).save_pretrained(tmp_path)
    tiny_tokenizer("bert").save_pretrained(tmp_path)
    classifier = Classifier(tmp_path)
    assert classifier.levels == (head,)
    scores = classifier.predict(TEXTS[0])[0].scores
    assert scores == pytest.approx(dict(zip(labels, expected.tolist(), strict=True)), abs=1e-5)


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("embedding_scale", 1.0),
        ("class_offsets", {"OFF": 1.0}),
        ("heads", [{"name": "x", "labels": ["y", "z"], "exclusive": True, "parent": None}]),
    ],
)
def test_members_whose_configs_differ_are_refused_and_left_alone(setting, value):
    folds = members("double-attention")
    setattr(folds[2].config, setting, value)
    with pytest.raises(ValueError, match=f"member 2 differs from member 0 in .*{setting}"):
        Ensemble.from_members(folds)
    assert getattr(folds[2].config, setting) == value


def test_one_members_vectors_are_not_given_to_the_others():
    with pytest.raises(ValueError, match=r"ensemble\.member\(0\)"):
        tiny_model("bert-ensemble")(inputs_embeds=torch.zeros(1, 2, 8))
