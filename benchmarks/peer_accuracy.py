"""Score alt-profanity-check, as it ships, on level A of OLID's test set.

Needs the `benchmarks` extra. `olid-hf reproduce` puts the record into docs/results.md.
"""

from importlib.metadata import version
from pathlib import Path

from profanity_check import predict

from olid_hf.corpora.labels import class_ids
from olid_hf.corpora.olid import read_split
from olid_hf.evaluation.saved_records import PEER
from olid_hf.evaluation.scores import score
from olid_hf.heads import LABELS, OLID
from olid_hf.saving import write_json


def main() -> None:
    rows = read_split("test")
    predicted = predict([row["text"] for row in rows])
    scores = score(class_ids(rows, OLID.named("a")), predicted, LABELS["a"])
    record = {
        "version": version(PEER),
        "command": "python benchmarks/peer_accuracy.py",
        "test": scores.to_dict() | {"predictions": "".join(map(str, predicted))},
    }
    write_json(Path(__file__).with_suffix(".json"), record)
    print(f"{PEER}: macro-F1 {scores.macro_f1:.3f}")


if __name__ == "__main__":
    main()
