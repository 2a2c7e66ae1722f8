import numpy as np
import pytest
import torch
from tiny import TEXTS, tiny_checkpoint, tiny_model, tiny_tokenizer
from toy_corpus import toy_rows
from transformers import AutoModel

import olid_hf
from olid_hf import OlidError
from olid_hf.training.job_options import make_job
from olid_hf.training.recipes import RECIPES


def test_a_new_network_has_its_vectors_and_the_changes_asked_for(vectors):
    texts = [row["text"] for row in toy_rows()]
    model, tokenizer = olid_hf.new_model(
        "bilstm-attention", "c", texts=texts, vectors=vectors, hidden_size=7, dropout=0.0
    )
    assert (model.config.hidden_size, model.config.dropout, model.config.num_layers) == (7, 0, 1)
    assert model.embeddings.weight[1:].norm(dim=1) == pytest.approx(1, abs=1e-5)
    output = model(
        **tokenizer(texts[:2], padding=True, return_tensors="pt"), labels=torch.tensor([0, 2])
    )
    assert output.logits.shape == (2, 3)
    assert output.loss.requires_grad


def test_an_encoder_needs_no_texts(encoder):
    model, _ = olid_hf.new_model("hierarchical", "all", encoder=encoder)
    assert model.config.head_list.names == ("a", "b", "c")


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["bilstm"], {"hiden_size": 3}, "no setting 'hiden_size'"),
        (["bilstm", "d"], {}, "no subtask 'd'"),
        (["bert", "all"], {}, "one head"),
        (["fine-tune"], {}, "AutoModel"),
        (["lexicon-attention"], {}, "lexicon="),
    ],
)
def test_what_cannot_be_built_says_why(arguments, options, message):
    with pytest.raises(OlidError, match=message):
        olid_hf.new_model(*arguments, **options)


def test_the_folds_are_those_of_a_run(olid_dir):
    corpus = make_job(RECIPES["bilstm"], "b").corpus
    for index, (train, held_out) in enumerate(olid_hf.folds("b")):
        assert tuple([corpus.rows[i] for i in part] for part in (train, held_out)) == corpus.split(
            index
        )


@torch.no_grad()
def test_an_ensemble_gives_the_mean_probability():
    members = [tiny_model("student", seed) for seed in range(2)]
    inputs = tiny_tokenizer("student")(TEXTS, padding=True, return_tensors="pt")
    mean = np.mean([member(**inputs).logits.softmax(-1).numpy() for member in members], axis=0)
    assert olid_hf.ensemble(members)(**inputs).logits.softmax(-1) == pytest.approx(mean, abs=1e-6)


def test_members_with_other_tokenizers_are_refused(tmp_path):
    folders = [tiny_checkpoint("student", tmp_path / name) for name in "ab"]
    file = folders[1] / "tokenizer.json"
    file.write_text(file.read_text("utf-8").replace('"moron"', '"maroon"'), "utf-8")
    with pytest.raises(OlidError, match="tokenizers differ"):
        olid_hf.ensemble([AutoModel.from_pretrained(folder) for folder in folders])


def test_a_lone_network_stands_for_each_member():
    model = tiny_model("student")
    member = model.member(4)
    assert member is not model
    assert torch.equal(member.head.weight, model.head.weight)


def test_a_subclass_that_would_load_as_its_parent_is_refused():
    parent = tiny_model("student")
    changed = type("Changed", (type(parent),), {})(parent.config)
    with pytest.raises(OlidError, match="Changed would not load as itself"):
        olid_hf.ensemble([changed])
