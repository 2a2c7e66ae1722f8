"""What a training loop of your own needs: a network, our folds and an ensemble."""

from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from transformers import (
    MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from olid_hf.corpora.folds import FOLDS, Corpus, make_corpus, texts_of
from olid_hf.corpora.olid import read_split
from olid_hf.errors import OlidError
from olid_hf.heads import LEVELS, OLID, Heads, known_heads
from olid_hf.models.architectures import ARCHITECTURES
from olid_hf.models.ensemble import OlidEnsembleForSequenceClassification
from olid_hf.training.initial_models import start_of
from olid_hf.training.job_options import with_options
from olid_hf.training.recipes import Recipe, find_recipe


def new_model(
    recipe: str,
    subtask: str = "a",
    *,
    texts: Iterable[str] | None = None,
    vectors: str | Path | None = None,
    encoder: str | Path | None = None,
    lexicon: str | Path | None = None,
    **config: Any,
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """A recipe's untrained network and its tokenizer, with the pretrained vectors in place.

    Args:
        subtask: "a", "b", "c", or "all" for a head on each.
        texts: The posts whose words make the vocabulary. By default, OLID's training posts.
        vectors, encoder, lexicon: As the options of `olid-hf train`.
        config: Fields of the network's config to change, such as `hidden_size=64`.
    """
    paths = {"vectors": vectors, "encoder": encoder, "lexicon_file": lexicon}
    chosen = with_options(find_recipe(recipe), **{k: v and str(v) for k, v in paths.items()})
    heads = _heads(subtask)
    _check_can_build(chosen, heads, config)
    sizes = None if "hidden_size" in config else chosen.hidden_sizes
    chosen = replace(chosen, config=chosen.config | config, hidden_sizes=sizes)
    if texts is None:
        texts = texts_of(read_split("train")) if chosen.vectors else []
    rows = [{"text": text} for text in texts]
    start = start_of(chosen, Corpus("texts", heads, rows, np.zeros(len(rows)), [], []))
    return start.new_model(0, rows, config.get("dropout", chosen.dropout)), start.tokenizer


def folds(subtask: str = "a", seed: int = 0) -> list[tuple[list[int], list[int]]]:
    """The five folds behind our held-out scores, as (training rows, held-out rows).

    The numbers index the `train` split of that level's config, or of `hierarchical` for "all".
    """
    of_row = make_corpus("OLID", read_split("train"), [], _heads(subtask), seed).folds
    return [
        (np.flatnonzero(of_row != fold).tolist(), np.flatnonzero(of_row == fold).tolist())
        for fold in range(FOLDS)
    ]


def ensemble(members: Sequence[PreTrainedModel]) -> PreTrainedModel:
    """One model that gives the members' mean probability. They must share config and tokenizer."""
    for member in members:
        _check_loads_as_itself(member)
    folders = [Path(member.name_or_path) for member in members if member.name_or_path]
    vocabularies = [
        AutoTokenizer.from_pretrained(folder).get_vocab()
        for folder in folders
        if (folder / "tokenizer_config.json").is_file()
    ]
    if any(vocabulary != vocabularies[0] for vocabulary in vocabularies):
        raise OlidError("The members' tokenizers differ. Train every member with one tokenizer.")
    try:
        return OlidEnsembleForSequenceClassification.from_members(members)
    except ValueError as error:
        raise OlidError(str(error)) from None


def _check_loads_as_itself(member: PreTrainedModel) -> None:
    """A saved ensemble names its members by their config, so a bare subclass would be lost."""
    name, config = type(member).__name__, type(member.config)
    if MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING.get(config, None) is not type(member):
        raise OlidError(
            f"Once saved, {name} would not load as itself. Give it a config class with a "
            "`model_type` of its own, then call `AutoConfig.register` and "
            "`AutoModelForSequenceClassification.register`."
        )


def _heads(subtask: str) -> Heads:
    if subtask not in (*LEVELS, "all"):
        raise OlidError(f"There is no subtask {subtask!r}. Choose a, b, c or all.")
    return OLID if subtask == "all" else known_heads([subtask])


def _check_can_build(recipe: Recipe, heads: Heads, config: dict[str, Any]) -> None:
    if recipe.start_from:
        raise OlidError(f"{recipe.name} starts from a trained model. Load that with AutoModel.")
    if recipe.config.get("lexicon") and not recipe.lexicon_file:
        raise OlidError(f"{recipe.name} needs a dictionary. Give a file of words as lexicon=.")
    if recipe.architecture == "stock" and len(heads) > 1:
        raise OlidError(f"{recipe.name} has one head. Choose a, b or c, or `hierarchical`.")
    network = ARCHITECTURES.get(recipe.architecture)
    known = {field.name for field in fields(network.config_class)} if network else set()
    if unknown := sorted(config.keys() - known):
        raise OlidError(
            f"{recipe.name} has no setting {unknown[0]!r}. Correct it, or leave it out."
        )
