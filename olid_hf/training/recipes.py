"""Every system as data. Each family of systems has a class that holds its own settings alone."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self, TypeVar

from olid_hf import DEFAULT_MODEL
from olid_hf.errors import OlidError

SMALL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


@dataclass(frozen=True)
class Recipe:
    """A system under a name, with the settings that every family has."""

    name: str
    description: str
    # One of our model types, "stock" for an encoder's own classifier, "checkpoint" or "tfidf".
    architecture: str
    config: dict[str, Any] = field(default_factory=dict)
    corpora: tuple[str, ...] = ()  # to train on in place of OLID alone

    in_16_bits: bool = False  # round the weights before they are scored, and store them so
    final_fit: bool = False  # save one more fit, on all folds, in place of the folds' ensemble
    calibrated: bool = False  # fit Platt scaling on the held-out posts; this saves one network

    def quick(self) -> Self:
        """A copy that trains briefly, to try the set-up."""
        return self


@dataclass(frozen=True, kw_only=True)
class TrainerRecipe(Recipe):
    """A network that transformers' `Trainer` trains on labelled posts."""

    learning_rate: float = 1e-3
    schedule: Literal["constant", "stepped", "linear"] = "constant"
    l2: float = 0.0
    weight_decay: float = 0.0
    batch_size: int = 64
    epochs: int = 40
    patience: int = 0  # epochs without a better loss before stopping; 0 never stops early
    balance: str = "none"  # or "weights", "oversample" or "undersample"

    def quick(self) -> Self:
        return replace(self, epochs=1)


@dataclass(frozen=True, kw_only=True)
class PaperRecipe(TrainerRecipe):
    """One of the papers' networks, on a frozen table of word vectors."""

    preprocessing: str
    vectors: str
    dimension: int
    emoji_vectors: bool = False
    hidden_sizes: dict[str, int] | None = None  # by level, where the paper varies it
    max_tokens: int = 256
    dropout: float = 0.3
    refit: bool = False  # after stopping early, start again on all rows for as many epochs
    search: bool = False  # let a grid search choose the batch size, dropout and epochs


@dataclass(frozen=True, kw_only=True)
class LexiconRecipe(PaperRecipe):
    """Paper 1's network with a dictionary of offensive words."""

    lexicon_file: str | None = None  # with none, each fit learns the words from its own posts


@dataclass(frozen=True, kw_only=True)
class EncoderRecipe(TrainerRecipe):
    """A pretrained encoder with its stock classification head."""

    encoder: str
    max_tokens: int = 128
    normalised: bool = False  # put our normaliser before the stock classifier's tokenizer


@dataclass(frozen=True, kw_only=True)
class HierarchicalRecipe(EncoderRecipe):
    """A pretrained encoder with our heads, one for each level."""

    encoder_layers: int | None = None  # keep only this many of its lowest layers
    dropout: float | None = None
    many_languages: bool = False  # keep every letter, and train only the embeddings in use
    unlabelled: tuple[str, ...] = ()  # files of posts on which to pretrain it further first
    counterfactuals: int = 0  # model-written sentences about groups, added to each fit

    def quick(self) -> Self:
        return replace(self, epochs=1, counterfactuals=min(self.counterfactuals, 100))


@dataclass(frozen=True, kw_only=True)
class FineTuningRecipe(TrainerRecipe):
    """A trained checkpoint, adapted to new labels."""

    start_from: str
    rehearsal: int  # general posts added to each batch, with the checkpoint's own old answers


PAPER_1 = PaperRecipe(
    "double-attention",
    "Paper 1: two residual BiLSTM layers, with attention over words and over emoji",
    "olid-bilstm",
    hidden_sizes={"a": 150, "b": 100, "c": 80},
    preprocessing="paper1",
    vectors="glove.twitter.27B",
    dimension=200,
    emoji_vectors=True,
    learning_rate=7e-4,
    schedule="stepped",
    l2=1e-5,
    patience=3,
    in_16_bits=True,
)
_PAPER_2 = PaperRecipe(
    "cnn-bilstm-attention",
    "Paper 2, level A: convolutions, a BiLSTM and attention",
    "olid-cnn-bilstm",
    preprocessing="paper2",
    vectors="glove.6B",
    dimension=100,
    patience=3,
    in_16_bits=True,
)
_WITH_LEXICON = LexiconRecipe(**vars(PAPER_1))
_BERT = EncoderRecipe(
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
FINE_TUNE = FineTuningRecipe(
    "fine-tune",
    "A trained checkpoint, adapted to new labels",
    "checkpoint",
    start_from=DEFAULT_MODEL,
    rehearsal=32,
    learning_rate=3e-3,
    schedule="linear",
    batch_size=16,
    epochs=6,
)


def _variant(base: PaperRecipe, name: str, description: str, **config: Any) -> PaperRecipe:
    return replace(base, name=name, description=description, config=config)


_NO_EMOJI = {"emoji_attention": False}
_STACKED = _NO_EMOJI | {"residual": False}
_ONE_LAYER = _STACKED | {"num_layers": 1}

RECIPES: dict[str, TrainerRecipe] = {
    recipe.name: recipe
    for recipe in (
        _variant(PAPER_1, "bilstm", "Paper 1: one BiLSTM layer", **_ONE_LAYER, attention=False),
        _variant(PAPER_1, "bilstm-attention", "Paper 1: one BiLSTM layer, attention", **_ONE_LAYER),
        _variant(PAPER_1, "stacked-attention", "Paper 1: two BiLSTM layers, attention", **_STACKED),
        _variant(
            PAPER_1,
            "residual-attention",
            "Paper 1: two residual BiLSTM layers, attention",
            **_NO_EMOJI,
        ),
        PAPER_1,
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
            _WITH_LEXICON,
            "lexicon-attention",
            "Paper 1's network with a third attention, over offensive words",
            lexicon="attention",
        ),
        _variant(
            _WITH_LEXICON,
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
        HierarchicalRecipe(
            "hierarchical",
            "One pretrained encoder with a head for each level",
            "olid-hierarchical",
            encoder=SMALL_ENCODER,
            counterfactuals=3000,
            learning_rate=6e-5,
            schedule="linear",
            weight_decay=0.01,
            batch_size=32,
            epochs=3,
        ),
        HierarchicalRecipe(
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
        FINE_TUNE,
    )
}

TFIDF = Recipe(
    "tfidf",
    "TF-IDF of words and character n-grams, with logistic regression",
    "tfidf",
    config={"word_ngrams": (1, 2), "character_ngrams": (2, 5), "C": 1.0},
)
MULTILINGUAL_TFIDF = replace(
    TFIDF,
    name="multilingual-tfidf",
    description="TF-IDF of character n-grams with logistic regression, for five languages at once",
    config={"character_ngrams": (2, 5), "C": 3.0},
    corpora=RECIPES["multilingual"].corpora,
)


def find_recipe(name: str) -> TrainerRecipe:
    if name not in RECIPES:
        raise OlidError(f"There is no recipe {name!r}. Choose from: {', '.join(RECIPES)}.")
    return RECIPES[name]


AnyRecipe = TypeVar("AnyRecipe", bound=Recipe)
_OPTION_NAMES = {"encoder_layers": "layers", "lexicon_file": "lexicon", "start_from": "start-from"}


def with_options(recipe: AnyRecipe, **options: Any) -> AnyRecipe:
    """The recipe with the options that are not None. Another family's option is an error."""
    given = {name: value for name, value in options.items() if value is not None}
    if foreign := sorted(given.keys() - {setting.name for setting in fields(recipe)}):
        option = _OPTION_NAMES.get(foreign[0], foreign[0])
        raise OlidError(
            f"The recipe {recipe.name} has no use for --{option}. Leave it out, or see "
            "`olid-hf train --help` for the recipes that take it."
        )
    return replace(recipe, **given)
