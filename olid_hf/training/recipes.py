"""Every system as data: its architecture, preprocessing, vectors and training settings."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from olid_hf import DEFAULT_MODEL
from olid_hf.errors import OlidError

SMALL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


@dataclass(frozen=True)
class Recipe:
    name: str
    description: str
    # One of our model types, "stock" for an encoder's own classifier, or "checkpoint".
    architecture: str
    config: dict[str, Any] = field(default_factory=dict)
    hidden_sizes: dict[str, int] | None = None  # by level, where the paper varies it
    max_tokens: int = 128

    preprocessing: str | None = None
    vectors: str | None = None
    dimension: int | None = None
    emoji_vectors: bool = False
    lexicon_file: str | None = None
    encoder: str | None = None
    encoder_layers: int | None = None  # keep only this many of its lowest layers
    normalised: bool = False  # put our normaliser before a stock classifier's tokenizer
    many_languages: bool = False  # keep every letter, and train only the embeddings in use
    corpora: tuple[str, ...] = ()  # in place of OLID alone
    start_from: str | None = None
    unlabelled: tuple[str, ...] = ()  # files of text for further pretraining or distillation
    pretraining_epochs: int = 0
    counterfactuals: int = 0  # model-written sentences added to each fit
    rehearsal: int = 0  # general posts added to each batch, with a checkpoint's own old answers

    learning_rate: float = 1e-3
    schedule: Literal["constant", "stepped", "linear"] = "constant"
    l2: float = 0.0
    weight_decay: float = 0.0
    dropout: float | None = None
    batch_size: int = 64
    epochs: int = 40
    patience: int = 0  # epochs without a better loss before stopping; 0 never stops early
    refit: bool = False  # after stopping early, start again on all rows for as many epochs
    balance: str = "none"  # or "weights", "oversample" or "undersample"
    search: bool = False  # let a grid search choose the batch size, dropout and epochs
    in_16_bits: bool = False  # round the weights before they are scored, and store them so


_PAPER_1 = Recipe(
    "double-attention",
    "Paper 1: two residual BiLSTM layers, with attention over words and over emoji",
    "olid-bilstm",
    hidden_sizes={"a": 150, "b": 100, "c": 80},
    max_tokens=256,
    preprocessing="paper1",
    vectors="glove.twitter.27B",
    dimension=200,
    emoji_vectors=True,
    learning_rate=7e-4,
    schedule="stepped",
    l2=1e-5,
    dropout=0.3,
    patience=3,
    in_16_bits=True,
)
_PAPER_2 = Recipe(
    "cnn-bilstm-attention",
    "Paper 2, level A: convolutions, a BiLSTM and attention",
    "olid-cnn-bilstm",
    max_tokens=256,
    preprocessing="paper2",
    vectors="glove.6B",
    dimension=100,
    dropout=0.3,
    patience=3,
    in_16_bits=True,
)
_BERT = Recipe(
    "bert",
    "BERT-base, fine-tuned with its stock classification head",
    "stock",
    encoder="google-bert/bert-base-uncased",
    learning_rate=3e-5,
    schedule="linear",
    weight_decay=0.01,
    batch_size=32,
    epochs=2,
)


def _variant(base: Recipe, name: str, description: str, **config: Any) -> Recipe:
    return replace(base, name=name, description=description, config=config)


_NO_EMOJI = {"emoji_attention": False}
_STACKED = _NO_EMOJI | {"residual": False}
_ONE_LAYER = _STACKED | {"num_layers": 1}

RECIPES = {
    recipe.name: recipe
    for recipe in (
        _variant(_PAPER_1, "bilstm", "Paper 1: one BiLSTM layer", **_ONE_LAYER, attention=False),
        _variant(
            _PAPER_1, "bilstm-attention", "Paper 1: one BiLSTM layer, attention", **_ONE_LAYER
        ),
        _variant(
            _PAPER_1, "stacked-attention", "Paper 1: two BiLSTM layers, attention", **_STACKED
        ),
        _variant(
            _PAPER_1,
            "residual-attention",
            "Paper 1: two residual BiLSTM layers, attention",
            **_NO_EMOJI,
        ),
        _PAPER_1,
        _PAPER_2,
        replace(
            _PAPER_2,
            name="bilstm-pos",
            description="Paper 2, level B: BiLSTMs over words and over part-of-speech tags",
            architecture="olid-bilstm-pos",
        ),
        replace(
            _PAPER_2,
            name="stacked-bilstm",
            description="Paper 2, level C: two BiLSTM layers over the first 40 tokens",
            architecture="olid-bilstm",
            config=_STACKED | {"attention": False, "hidden_size": 100, "max_tokens": 40},
            max_tokens=40,
        ),
        _variant(
            _PAPER_1,
            "lexicon-attention",
            "Paper 1's network with a third attention, over offensive words",
            lexicon="attention",
        ),
        _variant(
            _PAPER_1,
            "lexicon-position",
            "Paper 1's network with each token's distance to the nearest offensive word",
            lexicon="position",
        ),
        _BERT,
        replace(
            _BERT,
            name="bert-normalised",
            description="BERT-base, with hashtags split and emoji spelled out",
            normalised=True,
            learning_rate=2e-5,
        ),
        replace(
            _BERT,
            name="hierarchical",
            description="One pretrained encoder with a head for each level",
            architecture="olid-hierarchical",
            encoder=SMALL_ENCODER,
            pretraining_epochs=1,
            counterfactuals=3000,
            learning_rate=6e-5,
            epochs=3,
        ),
        Recipe(
            "multilingual",
            "One multilingual encoder for Arabic, Danish, English, Greek and Turkish",
            "olid-hierarchical",
            encoder="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
            encoder_layers=8,
            many_languages=True,
            corpora=("olid", "arabic", "danish", "greek", "turkish"),
            learning_rate=1.5e-4,
            schedule="linear",
            weight_decay=0.01,
            batch_size=32,
            epochs=2,
            balance="undersample",
        ),
        Recipe(
            "fine-tune",
            "A trained checkpoint, adapted to new labels",
            "checkpoint",
            start_from=DEFAULT_MODEL,
            rehearsal=32,
            learning_rate=3e-3,
            schedule="linear",
            batch_size=16,
            epochs=6,
        ),
    )
}

# `fine-tune` with a user's own heads, which start from nothing and so have further to go.
NEW_HEADS: dict[str, Any] = {"learning_rate": 1e-2, "epochs": 12, "rehearsal": 64}
# The same two cases for a pretrained encoder, which learns in fewer steps and breaks at such rates.
ENCODER_TUNING: dict[str, Any] = {"learning_rate": 8e-5, "epochs": 2, "rehearsal": 8}
ENCODERS_NEW_HEADS = ENCODER_TUNING | {"epochs": 6}


def find_recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise OlidError(f"There is no recipe {name!r}. Choose from: {', '.join(RECIPES)}.")
    return RECIPES[name]
