"""What a training loop of your own needs: a network, our folds, our offsets and an ensemble."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from transformers import (
    MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from olid_hf.data.catalogue import read_olid
from olid_hf.data.folds import FOLDS, Corpus, make_corpus
from olid_hf.data.rows import texts_of
from olid_hf.errors import OlidError
from olid_hf.heads import LEVELS, NO_LABEL, OLID, Heads, known_heads
from olid_hf.models.architectures import ARCHITECTURES
from olid_hf.models.base import add_class_offsets
from olid_hf.models.ensemble import OlidEnsembleForSequenceClassification
from olid_hf.training.calibration import cross_fitted_decisions, tune_offsets
from olid_hf.training.encoders import HierarchicalFactory, StockFactory
from olid_hf.training.methods import ModelFactory
from olid_hf.training.papers import WordVectorFactory
from olid_hf.training.recipes import (
    EncoderRecipe,
    HierarchicalRecipe,
    LexiconRecipe,
    PaperRecipe,
    find_recipe,
    with_options,
)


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
        config: Fields to change in the network's config or its encoder's, such as `hidden_size=64`.
    """
    paths = {"vectors": vectors, "encoder": encoder, "lexicon_file": lexicon}
    chosen = with_options(find_recipe(recipe), **{k: v and str(v) for k, v in paths.items()})
    if not isinstance(chosen, PaperRecipe | EncoderRecipe):
        raise OlidError(f"{recipe} starts from a trained model. Load that with AutoModel.")
    if isinstance(chosen, LexiconRecipe) and not lexicon:
        raise OlidError(f"{recipe} needs a dictionary. Give a file of words as lexicon=.")
    network = ARCHITECTURES.get(chosen.architecture)
    known = {field.name for field in fields(network.config_class)} if network else set()
    own = {name: value for name, value in config.items() if name in known}
    of_encoder = {name: config[name] for name in config.keys() - known - {"max_tokens"}}
    if of_encoder and isinstance(chosen, PaperRecipe):
        raise _no_setting(recipe, of_encoder)
    chosen = with_options(
        chosen,
        config=chosen.config | own,
        max_tokens=config.get("max_tokens"),
        dropout=own.get("dropout"),
        dimension=own.get("embedding_size"),
        hidden_sizes={} if "hidden_size" in own else None,
    )
    if texts is None:
        texts = texts_of(read_olid("train")) if isinstance(chosen, PaperRecipe) else []
    rows = [{"text": text} for text in texts]
    factory = _factory(chosen, Corpus("texts", _heads(subtask), rows, np.zeros(len(rows)), [], []))
    model = factory.new_model(0, rows)
    if isinstance(chosen, EncoderRecipe) and own.pop("max_tokens", None):
        model.config.max_tokens = min(model.config.max_tokens, chosen.max_tokens)
    for name, value in own.items():
        if (actual := getattr(model.config, name)) != value:
            raise OlidError(
                f"{recipe} cannot take {name}={value!r}: its vectors or its subtask make that "
                f"{actual!r}. Leave it out."
            )
    return _with_encoder_settings(model, recipe, of_encoder), factory.tokenizer


def folds(subtask: str = "a", seed: int = 0) -> list[tuple[list[int], list[int]]]:
    """The five folds behind our held-out scores, as (training rows, held-out rows).

    The numbers index the `train` split of that level's config, or of `hierarchical` for "all".
    """
    of_row = make_corpus("OLID", read_olid("train"), [], _heads(subtask), seed).folds
    return [
        (np.flatnonzero(of_row != fold).tolist(), np.flatnonzero(of_row == fold).tolist())
        for fold in range(FOLDS)
    ]


def fit_offsets(scores: ArrayLike, labels: ArrayLike) -> np.ndarray:
    """What to add to each class's logit so that the largest suits macro-F1, as our runs do.

    Args:
        scores: Logits or probabilities, [posts, classes], for posts that the model never saw. A row
            of zeros or of NaN is a post that was not scored, and is left out.
        labels: Their true class ids.
    """
    probabilities, true, is_scored = _checked(scores, labels)
    return tune_offsets(probabilities[is_scored], true[is_scored])


def held_out_decisions(
    scores: ArrayLike, labels: ArrayLike, folds: Sequence[tuple[Sequence[int], Sequence[int]]]
) -> np.ndarray:
    """Each post's class id under offsets that were fitted on the other folds, as in our figures.

    Args:
        scores: Each post's logits or probabilities, by the fit that held it out.
        folds: As `olid_hf.folds` gives them. A post in none of them, or with no score, gets -100.
    """
    probabilities, true, is_scored = _checked(scores, labels)
    of_row = np.full(len(true), NO_LABEL)
    for index, (_, held_out) in enumerate(folds):
        of_row[list(held_out)] = index
    used, decisions = (of_row != NO_LABEL) & is_scored, np.full(len(true), NO_LABEL)
    decisions[used] = cross_fitted_decisions(probabilities[used], true[used], of_row[used])
    return decisions


def ensemble(
    members: Sequence[PreTrainedModel], offsets: ArrayLike | None = None
) -> PreTrainedModel:
    """One model that gives the members' mean probability. They must share config and tokenizer.

    Args:
        offsets: From `fit_offsets`. They are saved with the model, and added inside it.
    """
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
        model = OlidEnsembleForSequenceClassification.from_members(members)
    except ValueError as error:
        raise OlidError(str(error)) from None
    if offsets is not None:
        shown = model.config.head_list.named(model.config.subtask)
        labels, values = shown.labels, np.ravel(offsets).tolist()
        if len(values) != len(labels):
            raise OlidError(f"Give one offset for each of {', '.join(labels)}.")
        add_class_offsets(model, dict(zip(labels, values, strict=True)))
    return model


def _checked(scores: ArrayLike, labels: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Probabilities, class ids, and whether each post was scored."""
    given, true = np.asarray(scores, dtype=float), np.asarray(labels)
    if given.ndim != 2 or true.shape != given.shape[:1] or true.dtype.kind not in "iu":
        raise OlidError(
            "Give a row of scores and a class id for each post, not arrays of shapes "
            f"{given.shape} and {true.shape}."
        )
    if not np.isin(true, range(given.shape[1])).all():
        raise OlidError(f"Class ids must be from 0 to {given.shape[1] - 1}. Leave out the others.")
    is_scored = given.any(1) & ~np.isnan(given).any(1)
    if not is_scored.any():
        raise OlidError("Every row of scores is zero or NaN. Fill in the held-out posts' rows.")
    scored = given[is_scored]
    are_probabilities = (scored >= 0).all() and np.allclose(scored.sum(1), 1, atol=1e-2)
    return given if are_probabilities else softmax(given, axis=1), true, is_scored


def _with_encoder_settings(model: Any, recipe: str, settings: dict[str, Any]) -> PreTrainedModel:
    """Layers read their settings as they are built, so the network is built again."""
    if not settings:
        return model
    config = copy.deepcopy(model.config)
    encoder = getattr(config, "encoder_config", config)
    if unknown := settings.keys() - encoder.to_dict().keys():
        raise _no_setting(recipe, unknown)
    encoder.update(settings)
    try:
        changed = type(model)(config)
        changed.load_state_dict(model.state_dict(), strict=False)
    except (RuntimeError, ValueError):
        raise OlidError(
            f"The encoder's pretrained weights do not fit your {', '.join(settings)}. Leave that "
            "out, or choose another encoder."
        ) from None
    return changed


def _no_setting(recipe: str, names: Iterable[str]) -> OlidError:
    return OlidError(f"{recipe} has no setting {min(names)!r}. Correct it, or leave it out.")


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
    subtask = str(subtask).lower()
    if subtask not in (*LEVELS, "all"):
        raise OlidError(f"There is no subtask {subtask!r}. Choose a, b, c or all.")
    return OLID if subtask == "all" else known_heads([subtask])


def _factory(recipe: PaperRecipe | EncoderRecipe, corpus: Corpus) -> ModelFactory:
    if isinstance(recipe, PaperRecipe):
        return WordVectorFactory(recipe, corpus)
    if isinstance(recipe, HierarchicalRecipe):
        return HierarchicalFactory(recipe, corpus)
    return StockFactory(recipe, corpus)
