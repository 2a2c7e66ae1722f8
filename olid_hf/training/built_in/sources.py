"""Credits and terms for what a built-in model is made from, other than its corpora."""

import hashlib
from pathlib import Path

from olid_hf.inference.checkpoint import public_name
from olid_hf.training.built_in.recipes import DistillationRecipe

# Files are known by their SHA-256, so that a user's file of the same name gets no such credit.
_UNLABELLED = {
    "63d86028348d51ab9fd59c7606ed22cca128281846b859ac5620ae23f9943a3c": (
        "TweetEval",
        "Barbieri et al., 2020",
        "CC BY 3.0 for its sentiment part, none stated for the rest, and Twitter's terms",
    ),
    "9fe913a5e439020df767aaf5b1d00e9c1e42b462ad4549e7a91705611a0e251f": (
        "SOLID",
        "Rosenthal et al., 2021",
        "None stated; Twitter's terms apply",
    ),
}
_MODELS = {
    "unitary/toxic-bert": ("Unitary, as detoxify's original model", "Apache 2.0"),
    "sentence-transformers/all-MiniLM-L6-v2": ("Sentence Transformers", "Apache 2.0"),
    "sentence-transformers/all-mpnet-base-v2": ("Sentence Transformers", "Apache 2.0"),
    "olid_hf.DEFAULT_MODEL": ("This project", "Those of the sources on its own card"),
    "ibm-granite/granite-embedding-107m-multilingual": ("IBM", "Apache 2.0"),
    "olid-hf-0.3.0-fast": (
        "This project, as that release's `fast` model",
        "Those of its sources: the English corpora here, toxic-bert and MiniLM (Apache 2.0), "
        "RoBERTa (MIT), and tweets from TweetEval and SOLID, to which Twitter's terms apply",
    ),
    "FacebookAI/roberta-base": ("Liu et al., 2019", "MIT"),
}


def other_sources(recipe: DistillationRecipe, teachers: list[str]) -> list[dict[str, str]]:
    """What the model owes besides its corpora, for its records and its card.

    `teachers` are the pretrained models that the teachers are, or were built on.
    """
    uses = dict.fromkeys(teachers, "A teacher, or what one was built on")
    for name in (recipe.encoder or recipe.vectors or "", *recipe.more_vectors):
        uses.setdefault(public_name(name), "Its first weights")
    sources = [(name, *_MODELS.get(name, ("", "Not known")), use) for name, use in uses.items()]
    for path in map(Path, recipe.unlabelled):
        known = _UNLABELLED.get(hashlib.sha256(path.read_bytes()).hexdigest())
        sources.append((*(known or (path.name, "", "Not known")), "Unlabelled text"))
    if recipe.dictionary_words:
        sources.append(("wordsegment's word counts", "Grant Jenks", "Apache 2.0", "English words"))
    written = "Model-written, model-labelled posts"
    sources.append((written, "This project", "MIT", "The kinds of post that the corpora lack"))
    return [dict(zip(("title", "credit", "terms", "use"), one, strict=True)) for one in sources]
