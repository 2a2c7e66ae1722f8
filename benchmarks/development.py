"""The figures by which to choose between models: `python -m benchmarks.development MODEL...`.

They use no test set and nothing that is kept for reporting.
"""

import sys
from random import Random

from benchmarks import measures
from benchmarks.accuracy import calm_words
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
    classifier, rows = Classifier(model), measures.held_out_rows()
    scorer = measures.scorer_of(classifier)
    parts = {name: [row for row in rows if row["corpus"] == name] for name in _WITH_BOTH_LABELS}
    flagged = scorer(texts_of(parts["olid"]))["OFF"] >= 0.5
    true = measures.truth(parts["olid"], "OFF")
    offensive = texts_of([row for row in rows if row.get("subtask_a") == "OFF"])
    toxic = [row for row in rows if row["corpus"] == "toxic-spans"]
    marked = [row for row in toxic if marked_characters(row["spans"])]
    manual = calm_words(Random(0))["Python's manual"]
    pages = [" ".join(manual[start : start + 1000]) for start in range(0, len(manual), 1000)]
    return {
        **{f"{name} AUC": measures.roc_auc(scorer, part, "OFF") for name, part in parts.items()},
        **{f"{x} AUC": measures.roc_auc(scorer, rows, x) for x in OFFENCES},
        "olid macro-F1": macro_f1(true.astype(int), flagged.astype(int), 2),
        **measures.group_sentences_flagged(scorer, "development"),
        "cases right": measures.share_right(scorer, "development"),
        "kept when padded": measures.kept_among_friendly(scorer, offensive[100:1100]),
        "calm pages flagged": float((scorer(pages)["OFF"] >= 0.5).mean()),
        "span F1": measures.span_f1(classifier, toxic),
        "span F1, marked posts": measures.span_f1(classifier, marked),
        **{f"{x} not English": y for x, y in measures.taken_for_foreign(classifier).items()},
    }


if __name__ == "__main__":
    columns = [figures(model) for model in sys.argv[1:]]
    for name in columns[0]:
        print(name.ljust(24), *(f"{column[name]:.3f}" for column in columns))
