"""OffensEval's score as an `evaluate` metric that needs no network."""

from typing import TYPE_CHECKING, Any

import datasets
import evaluate
import numpy as np

from olid_hf.errors import OlidError
from olid_hf.evaluation.scores import macro_f1
from olid_hf.heads import NO_LABEL, OLID

if TYPE_CHECKING:
    from transformers import EvalPrediction


class MacroF1(evaluate.Metric):
    """The unweighted mean of the classes' F1. Rows whose reference is -100 are not scored."""

    def __init__(self, **options: Any) -> None:
        # By default `evaluate` passes rows through one cache file, which processes fight over.
        options.setdefault("keep_in_memory", options.get("num_process", 1) == 1)
        super().__init__(**options)

    def _info(self) -> evaluate.MetricInfo:
        class_id = datasets.Value("int64")
        return evaluate.MetricInfo(
            description="The unweighted mean of the classes' F1, by which OffensEval ranks.",
            citation="",
            inputs_description="`predictions` and `references` hold one class id a row.",
            features=datasets.Features(predictions=class_id, references=class_id),
        )

    def _compute(self, *, predictions: Any = None, references: Any = None) -> dict[str, float]:
        true, predicted = np.asarray(references), np.asarray(predictions)
        classes = int(max(true.max(initial=0), predicted.max(initial=0))) + 1
        scored = true != NO_LABEL
        return {"macro_f1": macro_f1(true[scored], predicted[scored], classes)}

    def for_trainer(self, eval_prediction: "EvalPrediction") -> dict[str, float]:
        """Pass as `Trainer(compute_metrics=...)`. Labels for all three levels give their mean."""
        outputs, labels = eval_prediction.predictions, np.asarray(eval_prediction.label_ids)
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        if labels.size == len(labels):
            return self.compute(predictions=outputs[0].argmax(axis=-1), references=labels.ravel())

        level_logits = outputs[min(1, len(outputs) - 1)]
        if level_logits.shape[-1] < len(OLID.labels):
            raise OlidError(
                "The labels are for three levels, and the model's logits are not. Give each post "
                'one label, or make the model with new_model(recipe, "all").'
            )
        by_level = {
            f"macro_f1_{level}": self.compute(
                predictions=level_logits[:, columns].argmax(axis=-1), references=references
            )["macro_f1"]
            for (level, columns), references in zip(OLID.columns.items(), labels.T, strict=True)
            if (references != NO_LABEL).any()
        }
        return {"macro_f1": float(np.mean(list(by_level.values()))), **by_level}
