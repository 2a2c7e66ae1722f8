"""The settings of the two built-in models."""

from dataclasses import dataclass, field, replace

from olid_hf.training.recipes import SMALL_ENCODER, Recipe

_COUNTS = (
    "written_posts",
    "counterfactuals",
    "foreign_posts",
    "posts_amid_calm",
    "variations",
    "dictionary_words",
)


@dataclass(frozen=True)
class TaughtRecipe(Recipe):
    """Counts are for one epoch, and `batch_size` is in tokens."""

    # How often a corpus's offensive posts are shown, and how often its others. Once by default.
    passes: dict[str, tuple[float, float]] = field(default_factory=dict)
    longest_post: int = 400  # characters; a short post teaches nearly as much for less
    corpus_share: float = 1.0  # a factor on all of `passes`
    written_posts: int = 0
    written_weight: float = 0.6  # where a person's label counts 1
    foreign_posts: int = 0
    posts_amid_calm: int = 0
    variations: int = 0  # cropped, spliced and retold posts for the teachers to judge
    dictionary_words: int = 0
    most_unlabelled: int | None = None  # posts from each file
    disguised_share: float = 0.17
    # How much a corpus's own label counts where teachers give one too. At 1 they only fill gaps.
    gold_share: float = 1.0
    # How much of level A comes from an output that learns OLID's labels and no other corpus's.
    olid_share: float = 0.0
    more_vectors: tuple[str, ...] = ()  # encoders whose embeddings join those of `vectors`
    rounds: int = 8  # training is saved after each
    in_16_bits: bool = True
    final_fit: bool = False  # one more fit, on all folds

    def shrunk(self) -> "TaughtRecipe":
        """For a quick run."""
        return replace(self, rounds=2, **{name: getattr(self, name) // 200 for name in _COUNTS})


ENCODER = TaughtRecipe(
    "default",
    "A small pretrained encoder that reads in overlapping windows",
    "olid-reader",
    encoder=SMALL_ENCODER,
    passes={
        "olid": (2.6, 2.4),
        "toxic-spans": (1.2, 1.2),
        "civil-comments": (2.5, 1.8),
        "civil-comments-random": (2.5, 1.0),
        "jigsaw": (0.9, 0.6),
        "jigsaw-categories": (1.5, 0.8),
        "wikipedia": (1.5, 0.08),
        "conda": (1.0, 0.4),
        "convabuse": (2.0, 1.0),
        "dynahate": (0.75, 0.8),
        "measuring-hate": (0.5, 0.6),
        "hatexplain": (0.5, 0.6),
        "hatemoji": (0.8, 0.8),
        "cad": (1.5, 0.45),
        "edos": (0.7, 0.3),
        "social-bias-frames": (1.0, 1.2),
        "toxichat": (1.5, 1.1),
        "github": (2.0, 0.9),
        "goemotions": (0.15, 0.15),
    },
    corpus_share=0.9,
    written_posts=110_000,
    written_weight=0.8,
    counterfactuals=21_000,
    posts_amid_calm=20_000,
    dictionary_words=12_000,
    olid_share=0.5,
    learning_rate=1.3e-4,
    weight_decay=0.01,
    batch_size=1400,
    epochs=1,
)

STUDENT = TaughtRecipe(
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
    posts_amid_calm=60_000,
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
FOREIGN_POSTS = 10_000
