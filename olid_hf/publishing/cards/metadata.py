"""A card's front matter, which the Hub indexes."""

import re
from collections.abc import Iterator

from huggingface_hub import EvalResult, ModelCardData

from olid_hf.evaluation.saved_records import (
    Record,
    Run,
    any_head,
    is_olid,
    is_pooled,
    is_tested_on_olid,
)
from olid_hf.evaluation.text_table import printable
from olid_hf.heads import column_of

_TERMS = "MIT covers the olid-hf code only. Each source that the model learned from has its terms."


def metadata(name: str, run: Run, has_checkpoint: bool) -> ModelCardData:
    record, credited = any_head(run), sources(run)
    encoder = record["settings"].get("encoder") or ""
    # Nothing is known of the language of a user's own file.
    corpora = record["corpora"] if is_olid(record) or is_pooled(record) else []
    languages = sorted({corpus["language"] for corpus in corpora})
    return ModelCardData(
        model_name=printable(name),
        language=languages[0] if len(languages) == 1 else languages or None,
        license="other" if credited else None,
        license_details=_TERMS if credited else None,
        sources=credited or None,
        library_name="transformers" if has_checkpoint else None,
        pipeline_tag="text-classification",
        tags=["offensive-language", "content-moderation", "olid-hf"],
        # The Hub refuses a base model that is not one of its ids, as a local folder is not.
        base_model=encoder if re.fullmatch(r"[\w.-]+/[\w.-]+", encoder) else None,
        eval_results=[result for one in run.values() for result in _results(one)] or None,
    )


def sources(run: Run) -> list[dict[str, str]]:
    """The corpora, then whatever else the records credit."""
    found = {
        source["title"]: source
        for kind in ("corpora", "other_sources")
        for record in run.values()
        for source in record.get(kind, [])
    }
    keys = ("title", "credit", "terms", "url", "use")
    return [{key: source[key] for key in keys if key in source} for source in found.values()]


def _results(record: Record) -> Iterator[EvalResult]:
    held_out = "held-out" if is_pooled(record) else "cross-validation"
    for part, split in (("cv", held_out), ("test", "test")):
        if record["quick"] or not record[part]:
            continue
        on_olid = is_tested_on_olid(record) if part == "test" else is_olid(record)
        for kind, name, value in _metrics(record[part]):
            yield EvalResult(
                task_type="text-classification",
                dataset_type="olid_hf" if on_olid else "custom",
                dataset_name="OLID" if on_olid else printable(record["data"]["name"]),
                dataset_config=printable(column_of(record["head"]["name"])),
                dataset_split=split,
                metric_type=kind,
                metric_name=name,
                metric_value=round(value, 4),
            )


def _metrics(scores: Record) -> list[tuple[str, str, float]]:
    if "per_label" not in scores:
        return [
            ("f1", "Macro-F1", scores["macro_f1"]),
            ("accuracy", "Accuracy", scores["accuracy"]),
        ]
    return [
        ("roc_auc", f"ROC AUC, {printable(label)}", one["roc_auc"])
        for label, one in scores["per_label"].items()
        if one["roc_auc"] is not None
    ]
