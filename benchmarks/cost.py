"""Time from strings to answers, beside alt-profanity-check and toxic-bert."""

import json
from importlib.metadata import version
from statistics import median
from time import perf_counter
from typing import Any

from benchmarks.common import TOXIC_BERT, Records, python
from olid_hf.evaluation.saved_records import PEER
from olid_hf.publishing.markdown import blocks, table

MODELS = ("default", "fast")
# Each model's peer is the one of its own class, with the posts and the rounds that it gets.
_MATCHES = {"default": ("toxic-bert", 150, 3), "fast": (PEER, 13_240, 5)}
_STARTS = 5
_FIRST_ANSWER = "import sys, olid_hf; olid_hf.Classifier(sys.argv[1]).predict(['a post'])"
_PEERS_FIRST_ANSWER = "import profanity_check; profanity_check.predict_prob(['a post'])"


def measure(model: str) -> dict[str, Any]:
    peer, posts, rounds = _MATCHES[model]
    times = _timings(model, posts, rounds, ["ours", peer, "tokenizer"])
    starts = [(_start(_FIRST_ANSWER, model), _start(_PEERS_FIRST_ANSWER)) for _ in range(_STARTS)]
    return {
        "ours": times["ours"],
        "peer": times[peer] | {"name": peer},
        "tokenizer": times["tokenizer"],
        "two_threads": _timings(model, posts, rounds, ["ours"], threads=2)["ours"],
        "start": dict(zip(("ours", PEER), map(median, zip(*starts, strict=True)), strict=True)),
        "posts": posts,
        "rounds": rounds,
        "versions": {name: version(name) for name in (PEER, "onnxruntime", "tokenizers", "torch")},
    }


def section(records: Records) -> str:
    rows, methods = [], []
    for model, record in records.items():
        ours, peer, start = record["ours"], record["peer"], record["start"]
        one, other = (1000 * times["one_post"] for times in (ours, peer))
        rates = f"{ours['rate']:,.0f}", f"{peer['rate']:,.0f}", ours["rate"] / peer["rate"]
        starts = f"{start['ours']:.2f}", f"{start[PEER]:.2f}", start[PEER] / start["ours"]
        rows += [
            [model, title, name, figure, peers_figure, f"{ratio:.2f}×"]
            for title, name, (figure, peers_figure, ratio) in [
                ("One post, ms", peer["name"], (f"{one:.2f}", f"{other:.2f}", other / one)),
                ("Posts a second in a batch", peer["name"], rates),
                ("Start to first answer, s", PEER, starts),
            ]
        ]
        methods.append(
            f"`{model}` reads {record['posts']:,} tweets in each of {record['rounds']} rounds. Its "
            f"tokenizer takes {ours['rate'] / record['tokenizer']['rate']:.0%} of a batch's time, "
            f"and on two threads it labels {record['two_threads']['rate']:,.0f} posts a second."
        )
    return blocks(
        "## Cost",
        "From strings to answers on one thread, over OLID's training tweets. Each figure is the "
        f"median of rounds in which a model and its peer take turns. `{TOXIC_BERT}` runs in a "
        "pipeline, on batches of 16 sorted by length.",
        table(["Model", "Measure", "Peer", "Ours", "The peer's", "Our speed"], rows),
        " ".join(methods),
    )


def _timings(
    model: str, posts: int, rounds: int, systems: list[str], threads: int = 1
) -> dict[str, Any]:
    arguments = ["-m", "benchmarks.timing", model, str(posts), str(rounds), *systems]
    return json.loads(python(*arguments, threads=threads))


def _start(script: str, *arguments: str) -> float:
    """Seconds until a new process has answered. What it takes to shut down is left out."""
    start = perf_counter()
    python("-c", f"{script}; import os; os._exit(0)", *arguments, threads=1)
    return perf_counter() - start
