"""A card's front matter, which the Hub indexes."""

import re

from huggingface_hub import EvalResult, ModelCardData

from olid_hf.evaluation.saved_records import Run, any_level, is_olid
from olid_hf.evaluation.text_table import printable


def metadata(name: str, run: Run, has_checkpoint: bool) -> ModelCardData:
    first = any_level(run)
    results = [
        EvalResult(
            task_type="text-classification",
            dataset_type="olid_hf" if is_olid(record) else "custom",
            dataset_name=printable(record["data"]["name"]),
            dataset_config=f"subtask_{level}",
            dataset_split=split,
            metric_type=metric_type,
            metric_name=metric_name,
            metric_value=round(record[part][key], 4),
        )
        for level, record in run.items()
        for part, split in (("cv", "cross-validation"), ("test", "test"))
        for metric_type, metric_name, key in (
            ("f1", "Macro-F1", "macro_f1"),
            ("accuracy", "Accuracy", "accuracy"),
        )
        if record[part] and not record["quick"]
    ]
    encoder = first["settings"].get("encoder") or ""
    return ModelCardData(
        model_name=printable(name),
        language="en" if is_olid(first) else None,
        library_name="transformers" if has_checkpoint else None,
        pipeline_tag="text-classification",
        tags=["offensive-language", "content-moderation", "olid-hf"],
        # The Hub refuses a base model that is not one of its ids, as a local folder is not.
        base_model=encoder if re.fullmatch(r"[\w.-]+/[\w.-]+", encoder) else None,
        eval_results=results or None,
    )
