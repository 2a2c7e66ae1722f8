"""The settings of the small student, and of the encoder that is taught first."""

from dataclasses import dataclass, field, replace
from typing import Any

from olid_hf.training.recipes import SMALL_ENCODER, Recipe


@dataclass(frozen=True)
class TaughtRecipe(Recipe):
    more_vectors: tuple[str, ...] = ()  # encoders whose embeddings join those of `vectors`
    written_posts: int = 0
    foreign_posts: int = 0
    variations: int = 0  # cropped, spliced and retold posts for the teachers to judge
    dictionary_words: int = 0
    most_unlabelled: int | None = None  # posts from each file
    # How much a corpus's own label counts, where teachers give one too.
    gold_share: float = 1.0
    # How often an OLID post with levels B and C is shown, since no other corpus has them.
    olid_repeats: int = 1
    final_fit: bool = False  # one more fit, on all folds
    # A large model reads only this many short posts of each corpus or file, or else `OTHER_SAMPLE`.
    samples: dict[str, int] = field(
        default_factory=lambda: {
            "olid": 13_200,
            "dynahate": 10_000,
            "jigsaw": 9000,
            "measuring-hate": 9000,
            "goemotions": 8000,
            "solid": 7000,
            "conda": 6000,
            "toxic-spans": 5000,
            "tweeteval": 2000,
            "wikipedia": 2000,
        }
    )

    def shrunk(self) -> "TaughtRecipe":
        """For a quick run."""
        counts = ("written_posts", "foreign_posts", "variations", "dictionary_words")
        fewer: dict[str, Any] = {name: getattr(self, name) // 200 for name in counts}
        return replace(self, **fewer)


OTHER_SAMPLE = 3000

ENCODER = TaughtRecipe(
    "teacher",
    "A pretrained encoder, trained on labels whose gaps a teacher filled",
    "olid-hierarchical",
    encoder=SMALL_ENCODER,
    counterfactuals=1500,
    written_posts=22_000,
    olid_repeats=2,
    samples={
        "olid": 13_200,
        "dynahate": 8000,
        "measuring-hate": 7000,
        "jigsaw": 6000,
        "goemotions": 5000,
        "solid": 5000,
        "conda": 4000,
        "toxic-spans": 4000,
        "tweeteval": 1500,
        "wikipedia": 1000,
    },
    learning_rate=1.5e-4,
    schedule="linear",
    weight_decay=0.01,
    batch_size=40,
    epochs=1,
    dropout=0.1,
)

STUDENT = TaughtRecipe(
    "default",
    "A small convolutional network, distilled from a vote of teachers",
    "olid-windowed",
    config={"vocab_size": 34_000, "embedding_size": 64, "context_size": 96, "head_size": 192},
    max_tokens=256,
    vectors=SMALL_ENCODER,
    counterfactuals=40_000,
    written_posts=170_000,
    variations=45_000,
    dictionary_words=40_000,
    gold_share=0.5,
    olid_repeats=3,
    final_fit=True,
    learning_rate=6e-3,
    schedule="linear",
    weight_decay=0.02,
    batch_size=512,
    epochs=2,
)
FOREIGN_POSTS = 30_000
