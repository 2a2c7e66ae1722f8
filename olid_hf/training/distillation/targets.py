"""What a post should teach: its corpus's labels where there are any, and the teachers' vote."""

import numpy as np

from olid_hf.corpora.labels import weigh_by_reach
from olid_hf.heads import CATEGORIES, Heads


def mean_of_known(votes: list[np.ndarray]) -> np.ndarray:
    """NaN only where no voter has a view."""
    with np.errstate(invalid="ignore"):
        return (np.nansum(votes, axis=0) / np.sum(~np.isnan(votes), axis=0)).astype(np.float32)


def fill(gold: np.ndarray, vote: np.ndarray, heads: Heads, gold_share: float) -> np.ndarray:
    """Both are [posts, labels], with NaN for unknown. The result is ready to train on."""
    mixed = gold_share * gold + (1 - gold_share) * vote
    targets = np.where(np.isnan(gold), vote, np.where(np.isnan(vote), gold, mixed))
    if CATEGORIES in heads:
        _agree_with_categories(targets, gold, heads)
    return weigh_by_reach(targets, heads)


def _agree_with_categories(targets: np.ndarray, gold: np.ndarray, heads: Heads) -> None:
    """A post is offensive if any category applies."""
    columns, offensive = heads.columns[CATEGORIES.name], heads.labels.index("OFF")
    categories, offence = targets[:, columns], targets[:, offensive]
    # A teacher may flag counter-speech for the words that it quotes. Where people ruled hate out,
    # only the other categories can make the post offensive.
    ruled_out = np.isnan(gold[:, offensive]) & (gold[:, columns] == 0).any(1)
    others = np.nansum(np.where(gold[:, columns] == 0, 0, categories), axis=1)
    offence[ruled_out] = np.minimum(offence, others)[ruled_out]
    categories[np.isnan(categories) & (offence < 0.1)[:, None]] = 0
    np.minimum(categories, np.nan_to_num(offence, nan=1)[:, None], out=categories)
    targets[:, heads.labels.index("NOT")] = 1 - offence
