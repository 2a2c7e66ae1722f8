from dataclasses import replace

from toy_corpus import toy_rows
from transformers import AutoModel

from olid_hf.tables.labels import read_labelled
from olid_hf.training.encoders import load_masked_word_model, pretrain
from olid_hf.training.job import make_job
from olid_hf.training.recipes import RECIPES
from olid_hf.training.run_folder import RunFolder


def test_an_encoder_adapts_and_a_head_that_starts_at_random_is_said(
    encoder, labelled, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("olid_hf.training.encoders.PRETRAINING_EPOCHS", 2)
    posts = tmp_path / "posts.txt"
    posts.write_text("\n".join(f"so very {row['text']}" for row in toy_rows(32)))
    recipe = replace(
        RECIPES["hierarchical"],
        encoder=str(encoder),
        unlabelled=(str(posts),),
    )
    job = make_job(recipe, "all", ("toy", read_labelled(labelled, None, None, "utf-8", "all")))
    adapted = pretrain(recipe, job, RunFolder(tmp_path / "run", {}))
    assert "without a masked-word head" in capsys.readouterr().err
    before, after = (
        AutoModel.from_pretrained(x).get_input_embeddings() for x in (encoder, adapted)
    )
    assert not before.weight.equal(after.weight)

    load_masked_word_model(adapted)
    assert "masked-word head" not in capsys.readouterr().err
