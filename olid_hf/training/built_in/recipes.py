"""The settings with which the two built-in models are trained."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from olid_hf.training.built_in.written_posts import LANGUAGES
from olid_hf.training.recipes import SMALL_ENCODER, Recipe

_COUNTS = (
    "written_posts",
    "late_written_posts",
    "counterfactuals",
    "prose_passages",
    "posts_in_context",
    "variations",
    "dictionary_words",
)


@dataclass(frozen=True, kw_only=True)
class DistillationRecipe(Recipe):
    """A student network, and the mix of examples that it learns from. Counts are for one epoch."""

    encoder: str | None = None  # the pretrained encoder that the student is made from
    # A student with no encoder takes its first embeddings from these encoders' instead.
    vectors: str | None = None
    more_vectors: tuple[str, ...] = ()

    # How often a corpus's offensive posts are shown, and how often its others. Once by default.
    passes: dict[str, tuple[float, float]] = field(default_factory=dict)
    corpus_share: float = 1.0  # a factor on all of `passes`
    longest_post: int = 1200  # characters
    max_tokens: int = 128  # a longer post is trained on by its worst passage
    unlabelled: tuple[str, ...] = ()  # files of posts for the teachers to label
    most_unlabelled: int | None = None  # posts from each file
    written_posts: int
    late_written_posts: int = 0  # more English ones for the last rounds, with the hard cases
    late_share: float = 0.35  # of the rounds
    hard_case_languages: tuple[str, ...] = ("en",)
    written_weight: float  # where a person's label counts 1
    counterfactuals: int  # model-written sentences about groups
    prose_passages: int  # harmless examples, cut from the corpora of calm prose
    posts_in_context: int  # short posts that are set inside calm text
    variations: int = 0  # cropped, spliced and retold posts for the teachers to label
    dictionary_words: int  # common words, each as a post of its own
    disguised_share: float
    # How much a corpus's own label counts where teachers give one too. At 1 they only fill gaps.
    gold_share: float = 1.0

    learning_rate: float
    weight_decay: float
    batch_size: int  # tokens
    epochs: int
    rounds: int = 8  # training is saved after each
    # The settings that differ in a second stage, which goes on from the first one's weights.
    second_stage: dict[str, Any] = field(default_factory=dict)
    # The saved weights are an average of the two stages' last ones, which forgets less.
    share_of_first_stage: float = 0.3
    in_16_bits: bool = True
    calibrated: bool = True

    @property
    def stages(self) -> list[Self]:
        return [self, replace(self, **self.second_stage)] if self.second_stage else [self]

    def quick(self) -> Self:
        counts = {name: getattr(self, name) // 200 for name in _COUNTS}
        second = self.second_stage and self.second_stage | counts | {"rounds": 1}
        return replace(self, epochs=1, rounds=2, second_stage=second, **counts)


DEFAULT_RECIPE = DistillationRecipe(
    "default",
    "A small multilingual encoder that reads a long post sentence by sentence",
    "olid-reader",
    config={"window_size": 96, "pair_size": 40, "least_margin": 0.5, "most_margin": 2.75},
    max_tokens=98,
    encoder="ibm-granite/granite-embedding-107m-multilingual",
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
    late_written_posts=60_000,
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
    # The first stage leaves the model weakest on hate, so this one has more of those corpora.
    second_stage={
        "passes": {
            "olid": (1.2, 1.0),
            "toxic-spans": (0.3, 0.3),
            "civil-comments": (0.8, 0.5),
            "civil-comments-random": (0.8, 0.4),
            "jigsaw": (0.3, 0.3),
            "jigsaw-categories": (0.3, 0.25),
            "wikipedia": (0.5, 0.06),
            "conda": (0.3, 0.2),
            "convabuse": (0.6, 0.3),
            "dynahate": (0.3, 0.3),
            "measuring-hate": (0.5, 0.5),
            "hatexplain": (0.55, 0.5),
            "hatemoji": (0.3, 0.3),
            "cad": (1.5, 0.6),
            "edos": (0.4, 0.2),
            "social-bias-frames": (0.6, 0.6),
            "toxichat": (0.5, 0.4),
            "github": (0.6, 0.15),
            "goemotions": (0.05, 0.05),
            "offendes": (0.45, 0.3),
            "told-br": (0.4, 0.35),
            "tupy": (0.6, 0.3),
            "mlma": (0.25, 0.5),
            "ftr": (0.4, 0.4),
            "toxifrench": (0.8, 0.8),
            "germeval-2018": (0.6, 0.5),
            "gahd": (0.35, 0.35),
            "jigsaw-it": (0.8, 0.6),
        },
        "corpus_share": 1.0,
        "written_posts": 20_000,
        "late_written_posts": 28_000,
        "late_share": 1.0,
        "hard_case_languages": LANGUAGES,
        "counterfactuals": 6_500,
        "prose_passages": 9_000,
        "posts_in_context": 7_000,
        "learning_rate": 8e-5,
        "rounds": 6,
    },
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
    late_written_posts=20_000,
    hard_case_languages=LANGUAGES,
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
