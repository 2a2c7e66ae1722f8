"""The built-in models beside toxic-bert, on posts that nothing was trained on or chosen by."""

from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import measures
from benchmarks.common import TOXIC_BERT, Records
from olid_hf import Classifier
from olid_hf.corpora.catalogue import CORPORA
from olid_hf.corpora.entry import Row
from olid_hf.corpora.folds import texts_of
from olid_hf.evaluation.scores import macro_f1
from olid_hf.heads import OFFENCES
from olid_hf.publishing.markdown import blocks, table

MODELS = ("default", "fast")
# toxic-bert's answers take twenty minutes to compute.
_CACHE = Path(__file__).parents[1] / "runs" / "teacher-outputs"
_MOST_OF_EACH_SIDE = 200
_PADDED_POSTS = 100

# A measure's title, and how it is printed.
_ROWS = {
    "surge": ("Surge (social media), ROC AUC", ".3f"),
    "ruddit": ("Ruddit (Reddit), ROC AUC", ".3f"),
    "gab": ("Gab, ROC AUC of identity_attack", ".3f"),
    **{x: (f"Held-out posts, ROC AUC of {x}", ".3f") for x in OFFENCES},
    "olid": ("OLID test A, macro-F1", ".3f"),
    "spans": ("Toxic Spans test, character F1", ".3f"),
    "harmless": ("Harmless model-written sentences about a group, flagged", ".1%"),
    "hateful": ("Hateful ones, flagged", ".1%"),
    "reported": ("Hard cases, right", ".1%"),
    "unseen": ("More cases of the same kinds, right", ".1%"),
    "forum": ("Hard forum posts, right", ".1%"),
    "padded": ("Still flagged amid eight friendly sentences", ".1%"),
}


def measure(model: str) -> dict[str, Any]:
    classifier = Classifier(model)
    spans = measures.span_f1(classifier, CORPORA["toxic-spans-test"].rows("test"))
    return {
        "ours": _scores(measures.scorer_of(classifier)) | {"spans": spans},
        "peer": peer_scores(),
        "positives": {
            label: int((measures.truth(_category_rows(label), label) > 0.5).sum())
            for label in OFFENCES
        },
        "taken_for_foreign": measures.taken_for_foreign(classifier),
    }


def peer_scores() -> dict[str, Any]:
    from olid_hf.training.distillation.teachers import OutsideTeacher

    peer = OutsideTeacher(TOXIC_BERT)
    return _scores(lambda texts: peer.label(texts, _CACHE, None))


def section(records: Records) -> str:
    record = records["default"]
    counts = ", ".join(f"{count} for {label}" for label, count in record["positives"].items())
    foreign = record["taken_for_foreign"]
    return blocks(
        "## Accuracy",
        f"The peer is `{TOXIC_BERT}`, detoxify's original model, with most of its weights in 8 "
        "bits. ROC AUC is the chance that an offending post scores above a harmless one. Surge, "
        "Ruddit, Gab and the two test sets are [kept for reporting](corpora.md).",
        _table(records, list(_ROWS)),
        "The held-out posts were labelled by people and never trained on, but they come from the "
        "corpora that our models learned from, which favours them. Each category has "
        f"{_MOST_OF_EACH_SIDE} posts without it, and these many with it: {counts}. toxic-bert has "
        "no `sexual` label, so it is scored there by its probability of `toxic`. It fails the "
        "cases that ask for that category, or for `self_harm`.",
        "The sentences about groups, the cases and the forum posts are model-written and "
        "model-labelled. Cases that a training pattern also gave are left out, and so are forum "
        "posts in other languages. A model of the same kind wrote those patterns, and many are "
        f"close to the cases, so these figures flatter us. The last row takes {_PADDED_POSTS} "
        "offensive held-out posts, and counts those that a system flags when they stand alone.",
        f"The default model says `english=False` for {foreign['foreign']:.0%} of model-written "
        f"posts in 14 languages that use Latin letters. It says so for {foreign['reddit']:.1%} of "
        f"held-out Reddit comments and {foreign['chat']:.1%} of held-out chat lines, of which a "
        "few are in other languages. The thresholds were chosen on these same posts.",
    )


def headline(records: Records) -> str:
    """The README's table."""
    return _table(records, ["surge", "ruddit", "gab", "harmless", "hateful"]) + "\n"


def _table(records: Records, keys: list[str]) -> str:
    columns = [*(records[model]["ours"] for model in MODELS), records["default"]["peer"]]
    rows = [
        [title, *(f"{column[key]:{form}}" if key in column else "" for column in columns)]
        for key in keys
        for title, form in [_ROWS[key]]
    ]
    return table(["", "Default model", "fast", "toxic-bert"], rows)


def _scores(scorer: measures.Scorer) -> dict[str, Any]:
    def rows(name: str) -> list[Row]:
        return CORPORA[name].rows("test")

    olid = rows("olid")
    flagged = scorer(texts_of(olid))["OFF"] >= 0.5
    offensive = [row for row in measures.held_out_rows() if row.get("subtask_a") == "OFF"]
    return {
        "surge": measures.roc_auc(scorer, rows("surge"), "OFF"),
        "ruddit": measures.roc_auc(scorer, rows("ruddit"), "OFF"),
        "gab": measures.roc_auc(scorer, rows("gab"), "identity_attack"),
        **{x: measures.roc_auc(scorer, _category_rows(x), x) for x in OFFENCES},
        "olid": macro_f1(measures.truth(olid, "OFF").astype(int), flagged.astype(int), 2),
        **measures.group_sentences_flagged(scorer, "report"),
        **{name: measures.share_right(scorer, name) for name in ("reported", "unseen", "forum")},
        "padded": measures.kept_among_friendly(scorer, texts_of(offensive[:_PADDED_POSTS])),
    }


def _category_rows(label: str) -> list[Row]:
    # toxic-bert was trained on the Jigsaw samples' posts.
    rows = [row for row in measures.held_out_rows() if not row["corpus"].startswith("jigsaw")]
    true = measures.truth(rows, label)
    sides = (np.flatnonzero(side)[:_MOST_OF_EACH_SIDE] for side in (true > 0.5, true < 0.5))
    return [rows[index] for side in sides for index in side]
