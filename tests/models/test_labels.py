"""The ways in which a config is told its heads, and a model its labels."""

import pytest
import torch
from datasets import Dataset
from freeze import CHECKPOINTS
from tiny import TEXTS, tiny_checkpoint, tiny_model, tiny_tokenizer
from transformers import AutoConfig, AutoModel, Trainer, TrainingArguments

from olid_hf import Classifier
from olid_hf.heads import OLID, Heads, known_heads
from olid_hf.models.integrity import FORMAT_VERSION
from olid_hf.saving import read_json

MOODS = {0: "calm", 1: "rude", 2: "vile"}
ASKED = [
    ({"num_labels": 3}, {0: "LABEL_0", 1: "LABEL_1", 2: "LABEL_2"}),
    ({"id2label": MOODS}, MOODS),
    ({"num_labels": 3, "id2label": MOODS}, MOODS),
    ({"num_labels": 2}, {0: "NOT", 1: "OFF"}),
]


@pytest.mark.parametrize(
    ("name", "levels"), [("student", "abc"), ("peephole", "c"), ("hierarchical-ensemble", "abc")]
)
def test_format_1_is_saved_in_todays_format_with_the_same_answers(name, levels, tmp_path):
    old = read_json(CHECKPOINTS / name / "config.json")
    assert (old["olid_format_version"], "heads" in old) == (1, False)
    AutoModel.from_pretrained(CHECKPOINTS / name).save_pretrained(tmp_path)
    tiny_tokenizer(name).save_pretrained(tmp_path)
    new = read_json(tmp_path / "config.json")
    assert (new["olid_format_version"], "level_labels" in new) == (FORMAT_VERSION, False)
    assert Heads.from_list(new["heads"]) == Heads.of(old) == known_heads(levels)
    assert Classifier(tmp_path).predict(TEXTS) == Classifier(CHECKPOINTS / name).predict(TEXTS)


@pytest.mark.parametrize(("settings", "id2label"), ASKED)
def test_a_new_config_obeys_the_stock_settings(settings, id2label):
    model = AutoModel.from_config(AutoConfig.for_model("olid-student", vocab_size=9, **settings))
    assert (model.config.id2label, model.head.out_features) == (id2label, len(id2label))


@pytest.mark.parametrize(("settings", "id2label"), ASKED)
@pytest.mark.parametrize("name", ["cnn-bilstm", "ensemble", "bert-ensemble"])
def test_loading_obeys_the_stock_settings(name, settings, id2label, tmp_path):
    folder = tiny_checkpoint(name, tmp_path)
    model = AutoModel.from_pretrained(folder, ignore_mismatched_sizes=True, **settings)
    model.save_pretrained(folder)
    assert list(Classifier(folder).predict("thanks")[0].scores) == list(id2label.values())


def test_renamed_labels_keep_their_offsets_and_the_heads_below():
    config = tiny_model("student").config
    config.class_offsets = {"OFF": 0.5}
    config.id2label = {0: "fine", 1: "rude"}
    assert config.class_offsets == {"rude": 0.5}
    assert config.all_labels == ["fine", "rude", *OLID.labels[2:]]
    assert config.head_list.named("b").parent == "rude"


def test_the_stock_trainer_trains_three_heads_from_a_list_of_ids(tmp_path):
    model, tokenizer = tiny_model("student"), tiny_tokenizer("student")
    posts = Dataset.from_dict({**tokenizer(TEXTS[:2]), "label": [2, 0]})
    arguments = TrainingArguments(tmp_path, max_steps=1, use_cpu=True, save_steps=1)

    def train(posts):
        Trainer(model, arguments, train_dataset=posts, processing_class=tokenizer).train()

    # The `hierarchical` dataset's `label` says where a path through all three levels ends.
    with pytest.raises(ValueError, match="a list with an id for each of a, b, c"):
        train(posts)
    train(posts.remove_columns("label").add_column("labels", [[1, 0, 0], [0, -100, -100]]))
    assert torch.count_nonzero(model.head.bias) == 7
    saved = tmp_path / "checkpoint-1"
    assert read_json(saved / "config.json")["auto_map"]["AutoModel"].startswith("windowed.")
    assert (saved / "windowed.py").is_file()
