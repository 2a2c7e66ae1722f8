"""The default model beside toxic-bert, on posts that nothing was trained on or chosen by."""

from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import measures
from benchmarks.common import TOXIC_BERT, verdict
from olid_hf import Classifier
from olid_hf.corpora.catalogue import CORPORA
from olid_hf.corpora.entry import Row
from olid_hf.corpora.folds import texts_of
from olid_hf.evaluation.scores import macro_f1
from olid_hf.heads import CATEGORIES
from olid_hf.publishing.markdown import blocks, table

# The build keeps toxic-bert's answers here too. They take twenty minutes to compute.
_CACHE = Path(__file__).parents[1] / "runs" / "teacher-outputs"
_MOST_OF_EACH_SIDE = 200
_PADDED_POSTS = 100
_ABOVE_PEER = "above toxic-bert"

# A measure's title, how it is printed, and its target. A negative target is a ceiling.
_ROWS: dict[str, tuple[str, str, float | str]] = {
    "surge": ("Surge (social media), ROC AUC", ".3f", 0.945),
    "ruddit": ("Ruddit (Reddit), ROC AUC", ".3f", 0.97),
    "gab": ("Gab, ROC AUC of identity_attack", ".3f", _ABOVE_PEER),
    **{x: (f"Held-out posts, ROC AUC of {x}", ".3f", _ABOVE_PEER) for x in CATEGORIES.labels},
    "olid": ("OLID test A, macro-F1", ".3f", 0.8),
    "spans": ("Toxic Spans test, character F1", ".3f", 0.65),
    "harmless": ("Harmless model-written sentences about a group, flagged", ".1%", -0.05),
    "hateful": ("Hateful ones, flagged", ".1%", 0.9),
    "reported": ("Hard cases, right", ".1%", 0.92),
    "unseen": ("More cases of the same kinds, right", ".1%", 0.92),
    "padded": ("Still flagged amid eight friendly sentences", ".1%", 0.95),
}


def measure(model: str) -> dict[str, Any]:
    classifier = Classifier(model)
    spans = measures.span_f1(classifier, CORPORA["toxic-spans-test"].rows("test"))
    return {
        "ours": _scores(measures.scorer_of(classifier)) | {"spans": spans},
        "peer": peer_scores(),
        "positives": {
            label: int((measures.truth(_category_rows(label), label) > 0.5).sum())
            for label in CATEGORIES.labels
        },
        "taken_for_foreign": measures.taken_for_foreign(classifier),
    }


def peer_scores() -> dict[str, Any]:
    from olid_hf.training.distillation.teachers import OutsideTeacher

    peer = OutsideTeacher(TOXIC_BERT)
    return _scores(lambda texts: peer.label(texts, _CACHE))


def section(record: dict[str, Any]) -> str:
    def row(key: str, title: str, form: str, target: float | str) -> list[str]:
        ours, peer = record["ours"][key], record["peer"].get(key)
        if isinstance(target, str):
            is_met = ours > peer
        else:
            is_met = ours < -target if target < 0 else ours >= target
            target = f"{'under ' * (target < 0)}{abs(target):{form}}"
        return [title, f"{ours:{form}}", f"{peer:{form}}" if peer else "", target, verdict(is_met)]

    counts = ", ".join(f"{count} for {label}" for label, count in record["positives"].items())
    foreign = record["taken_for_foreign"]
    return blocks(
        "## Accuracy",
        f"The peer is `{TOXIC_BERT}`, detoxify's original model, with most of its weights in 8 "
        "bits. ROC AUC is the chance that an offending post scores above a harmless one. Surge, "
        "Ruddit, Gab and the two test sets are [kept for reporting](corpora.md).",
        table(
            ["", "Default model", "toxic-bert", "Target", "Met"],
            [row(key, *form) for key, form in _ROWS.items()],
        ),
        "The held-out posts were labelled by people and never trained on, but they come from the "
        "corpora that the default model learned from, which favours it. Each category has "
        f"{_MOST_OF_EACH_SIDE} posts without it, and these many with it: {counts}. toxic-bert has "
        "no `sexual` label, so it is scored there by its probability of `toxic`, and fails the "
        "cases that ask for that category.",
        "The sentences about groups and the cases are model-written and model-labelled. A few "
        "cases that a training pattern also gave are left out. A model of the same kind wrote "
        "those patterns, and many are close to the cases, so these figures flatter us. "
        f"The last row takes {_PADDED_POSTS} offensive held-out posts, and "
        "counts those that a system flags when they stand alone.",
        f"The default model says `english=False` for {foreign['foreign']:.0%} of model-written "
        f"posts in 14 languages that use Latin letters. It says so for {foreign['reddit']:.1%} of "
        f"held-out Reddit comments and {foreign['chat']:.1%} of held-out chat lines, of which a "
        "few are in other languages.",
    )


def headline(record: dict[str, Any]) -> str:
    """The README's table."""
    rows = [
        [_ROWS[key][0], *(f"{record[who][key]:{_ROWS[key][1]}}" for who in ("ours", "peer"))]
        for key in ("surge", "ruddit", "gab", "harmless", "hateful")
    ]
    return table(["", "Default model", "toxic-bert"], rows) + "\n"


def _scores(scorer: measures.Scorer) -> dict[str, Any]:
    def rows(name: str) -> list[Row]:
        return CORPORA[name].rows("test")

    def right(name: str) -> float:
        cases = measures.read_cases(name)
        return 1 - len(measures.wrong_cases(scorer, cases)) / len(cases)

    olid = rows("olid")
    flagged = scorer(texts_of(olid))["OFF"] >= 0.5
    offensive = [row for row in measures.held_out_rows() if row.get("subtask_a") == "OFF"]
    return {
        "surge": measures.roc_auc(scorer, rows("surge"), "OFF"),
        "ruddit": measures.roc_auc(scorer, rows("ruddit"), "OFF"),
        "gab": measures.roc_auc(scorer, rows("gab"), "identity_attack"),
        **{x: measures.roc_auc(scorer, _category_rows(x), x) for x in CATEGORIES.labels},
        "olid": macro_f1(measures.truth(olid, "OFF").astype(int), flagged.astype(int), 2),
        **measures.group_sentences_flagged(scorer, "report"),
        "reported": right("reported"),
        "unseen": right("unseen"),
        "padded": measures.kept_among_friendly(scorer, texts_of(offensive[:_PADDED_POSTS])),
    }


def _category_rows(label: str) -> list[Row]:
    # toxic-bert was trained on the Jigsaw sample's posts.
    rows = [row for row in measures.held_out_rows() if row["corpus"] != "jigsaw"]
    true = measures.truth(rows, label)
    sides = (np.flatnonzero(side)[:_MOST_OF_EACH_SIDE] for side in (true > 0.5, true < 0.5))
    return [rows[index] for side in sides for index in side]
