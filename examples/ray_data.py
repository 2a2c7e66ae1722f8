"""Label Parquet files that have a `text` column, on a Ray cluster.

python examples/ray_data.py posts/ labelled/ [MODEL]
"""

import sys

import pyarrow
import ray

import olid_hf


class Label:
    def __init__(self, *model: str) -> None:
        # Loaded by each worker, so that the built-in model is found wherever it is installed.
        self.classifier = olid_hf.Classifier(*model)

    def __call__(self, batch: pyarrow.Table) -> pyarrow.Table:
        predictions = self.classifier.predict(text or "" for text in batch["text"].to_pylist())
        for name in ("subtask_a", "subtask_b", "subtask_c", "skipped"):
            labels = [getattr(prediction, name) for prediction in predictions]
            batch = batch.append_column(name, pyarrow.array(labels, "string"))
        scores = [prediction.scores.get("OFF") for prediction in predictions]
        return batch.append_column("score_OFF", pyarrow.array(scores, "double"))


if __name__ == "__main__":
    source, output, *model = sys.argv[1:]
    posts = ray.data.read_parquet(source)
    labelled = posts.map_batches(
        Label, fn_constructor_args=model, batch_format="pyarrow", batch_size=2048, num_cpus=1
    )
    labelled.write_parquet(output, mode=ray.data.SaveMode.ERROR)
