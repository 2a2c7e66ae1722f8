"""The figures by which to choose between models: `python -m benchmarks.development MODEL...`.

They use no test set and nothing that is kept for reporting.
"""

import sys

from benchmarks import measures
from benchmarks.long_posts import calm_documents, predict_each
from olid_hf import Classifier
from olid_hf.data.rows import texts_of
from olid_hf.evaluation.scores import macro_f1, marked_characters
from olid_hf.heads import OFFENCES

_WITH_BOTH_LABELS = (
    "olid",
    "jigsaw",
    "wikipedia",
    "conda",
    "convabuse",
    "civil-comments",
    "github",
)


def figures(model: str) -> dict[str, float | None]:
    classifier, rows = Classifier(model, "standard"), measures.held_out_rows()
    scorer = measures.scorer_of(classifier)
    parts = {name: [row for row in rows if row["corpus"] == name] for name in _WITH_BOTH_LABELS}
    parts["long posts"] = [
        x for part in parts.values() for x in part if len(x["text"]) > measures.LONG_POST
    ]
    flagged = scorer(texts_of(parts["olid"]))["OFF"] >= 0.5
    true = measures.truth(parts["olid"], "OFF")
    offensive = texts_of([row for row in rows if row.get("subtask_a") == "OFF"])
    toxic = [row for row in rows if row["corpus"] == "toxic-spans"]
    marked = [row for row in toxic if marked_characters(row["spans"])]
    found = {
        **{f"{name} AUC": measures.roc_auc(scorer, part, "OFF") for name, part in parts.items()},
        **{f"{x} AUC": measures.roc_auc(scorer, rows, x) for x in OFFENCES},
        "olid macro-F1": macro_f1(true.astype(int), flagged.astype(int), 2),
        "cases right": measures.share_right(scorer, "development"),
        "kept when padded": measures.kept_among_friendly(scorer, offensive[100:1100]),
        "span F1": measures.span_f1(Classifier(model), toxic),
        "span F1, marked posts": measures.span_f1(Classifier(model), marked),
    }
    for language in classifier.languages:
        own = _language_figures(classifier, language)
        found |= {f"{language}: {name}": figure for name, figure in own.items()}
    return found


def _language_figures(classifier: Classifier, language: str) -> dict[str, float | None]:
    scorer = measures.scorer_of(classifier)
    calm = predict_each(classifier, calm_documents(language, to_choose_by=True))
    found: dict[str, float | None] = {
        **measures.group_sentences_flagged(scorer, "development", language),
        "calm prose held": sum(answer.action != "allow" for answer in calm) / len(calm),
    }
    if cases := measures.moderated_cases(language, "development"):
        found["AUC"] = measures.roc_auc(scorer, measures.held_out_rows(language), "OFF")
        found["cases right"] = measures.share_moderated_right(classifier, cases)
    return found


if __name__ == "__main__":
    columns = [figures(model) for model in sys.argv[1:]]
    for name in columns[0]:
        shown = ("     " if own.get(name) is None else f"{own[name]:.3f}" for own in columns)
        print(name.ljust(24), *shown)
