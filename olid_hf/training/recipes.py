"""Every system as data: its architecture, preprocessing, vectors and training settings."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from olid_hf import DEFAULT_MODEL
from olid_hf.errors import OlidError

MULTILINGUAL_ENCODER = "ibm-granite/granite-embedding-107m-multilingual"
SMALL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


@dataclass(frozen=True)
class Recipe:
    """A network and its training settings, under a name."""

    name: str
    description: str
    # One of our model types, "stock" for an encoder's own classifier, "checkpoint" or "tfidf".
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
    final_fit: bool = False  # save one more fit, on all folds, in place of the folds' ensemble
    calibrated: bool = False  # fit Platt scaling on the held-out posts; this saves one network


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


_COUNTS = (
    "written_posts",
    "counterfactuals",
    "prose_passages",
    "posts_in_context",
    "variations",
    "dictionary_words",
)


@dataclass(frozen=True)
class DistillationRecipe(Recipe):
    """Counts are for one epoch, and `batch_size` is in tokens.

    A post of over `max_tokens` is trained on by its worst passage.
    """

    # How often a corpus's offensive posts are shown, and how often its others. Once by default.
    passes: dict[str, tuple[float, float]] = field(default_factory=dict)
    longest_post: int = 1200  # characters
    corpus_share: float = 1.0  # a factor on all of `passes`
    written_posts: int = 0
    written_weight: float = 0.6  # where a person's label counts 1
    prose_passages: int = 0  # harmless examples, cut from the corpora of calm prose
    posts_in_context: int = 0  # short posts that are set inside calm text
    variations: int = 0  # cropped, spliced and retold posts for the teachers to judge
    dictionary_words: int = 0
    most_unlabelled: int | None = None  # posts from each file
    disguised_share: float = 0.17
    # How much a corpus's own label counts where teachers give one too. At 1 they only fill gaps.
    gold_share: float = 1.0
    more_vectors: tuple[str, ...] = ()  # encoders whose embeddings join those of `vectors`
    rounds: int = 8  # training is saved after each
    in_16_bits: bool = True
    calibrated: bool = True

    def shrunk(self) -> "DistillationRecipe":
        """A smaller copy, for a quick run."""
        return replace(self, rounds=2, **{name: getattr(self, name) // 200 for name in _COUNTS})


DEFAULT_RECIPE = DistillationRecipe(
    "default",
    "A small multilingual encoder that reads a long post sentence by sentence",
    "olid-reader",
    config={"window_size": 96, "pair_size": 40},
    max_tokens=98,
    encoder=MULTILINGUAL_ENCODER,
    passes={
        "olid": (1.9, 1.7),
        "toxic-spans": (0.9, 0.9),
        "civil-comments": (2.0, 1.3),
        "civil-comments-random": (2.0, 0.9),
        "jigsaw": (0.9, 0.6),
        "jigsaw-categories": (1.1, 0.6),
        "wikipedia": (1.5, 0.12),
        "conda": (1.0, 0.5),
        "convabuse": (2.0, 1.0),
        "dynahate": (0.65, 0.7),
        "measuring-hate": (0.6, 0.6),
        "hatexplain": (0.5, 0.6),
        "hatemoji": (0.6, 0.6),
        "cad": (1.2, 0.4),
        "edos": (0.7, 0.2),
        "social-bias-frames": (1.1, 1.2),
        "toxichat": (1.5, 1.2),
        "github": (2.0, 0.6),
        "goemotions": (0.12, 0.12),
        "offendes": (1.1, 0.6),
        "told-br": (1.1, 0.8),
        "tupy": (1.5, 0.6),
        "mlma": (0.8, 1.5),
        "ftr": (1.2, 1.0),
        "toxifrench": (2.6, 2.6),
        "germeval-2018": (1.8, 1.5),
        "gahd": (0.9, 0.9),
        "jigsaw-it": (2.6, 1.7),
    },
    corpus_share=1.15,
    written_posts=125_000,
    written_weight=0.7,
    counterfactuals=18_000,
    prose_passages=22_000,
    posts_in_context=17_000,
    dictionary_words=12_000,
    disguised_share=0.14,
    learning_rate=1.5e-4,
    weight_decay=0.01,
    batch_size=1800,
    epochs=1,
    rounds=14,
)

FAST_RECIPE = DistillationRecipe(
    "fast",
    "A small convolutional network, distilled from an encoder",
    "olid-windowed",
    config={"embedding_size": 64, "context_size": 96, "head_size": 192},
    vectors=SMALL_ENCODER,
    passes={"olid": (3, 2)},
    longest_post=320,
    written_posts=120_000,
    written_weight=1.0,
    counterfactuals=30_000,
    prose_passages=30_000,
    posts_in_context=60_000,
    variations=30_000,
    dictionary_words=30_000,
    disguised_share=0.3,
    gold_share=0.4,
    final_fit=True,
    learning_rate=6e-3,
    weight_decay=0.02,
    batch_size=12_000,
    epochs=3,
)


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
