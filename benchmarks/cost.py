"""Time from strings to answers, beside alt-profanity-check and toxic-bert."""

import json
from importlib.metadata import version
from statistics import median
from time import perf_counter
from typing import Any

from benchmarks.common import TOXIC_BERT, python, tweets, verdict
from olid_hf.evaluation.saved_records import PEER
from olid_hf.publishing.markdown import blocks, table

_BERT_POSTS = 160
_ROUNDS = 5
_FIRST_ANSWER = "import sys, olid_hf; olid_hf.Classifier(sys.argv[1]).predict(['a post'])"
_PEERS_FIRST_ANSWER = "import profanity_check; profanity_check.predict_prob(['a post'])"
_BERTS_FIRST_ANSWER = (
    f"import transformers; transformers.pipeline('text-classification', {TOXIC_BERT!r})('a post')"
)


def measure(model: str) -> dict[str, Any]:
    posts = len(tweets())
    record = _timings(model, posts, _ROUNDS, ["ours", "peer", "tokenizer"])
    record["two_threads"] = _timings(model, posts, _ROUNDS, ["ours"], threads=2)["ours"]
    starts = [(_start(_FIRST_ANSWER, model), _start(_PEERS_FIRST_ANSWER)) for _ in range(_ROUNDS)]
    record["ours"]["start"], record["peer"]["start"] = map(median, zip(*starts, strict=True))
    record["bert"] = _timings(model, _BERT_POSTS, 1, ["toxic-bert"])["toxic-bert"]
    record["bert"]["start"] = _start(_BERTS_FIRST_ANSWER)
    versions = {name: version(name) for name in (PEER, "onnxruntime", "tokenizers", "torch")}
    return record | {
        "posts": posts,
        "bert_posts": _BERT_POSTS,
        "rounds": _ROUNDS,
        "versions": versions,
    }


def section(record: dict[str, Any]) -> str:
    ours, peer, bert = record["ours"], record["peer"], record["bert"]
    columns = {
        "Default model": ours,
        f"{PEER} {record['versions'][PEER]}": peer,
        "toxic-bert": bert,
    }
    times = [
        ["One post, ms", *(f"{1000 * one['one_post']:.2f}" for one in columns.values())],
        ["Start to first answer, s", *(f"{one['start']:.2f}" for one in columns.values())],
        ["Posts a second in a batch", *(f"{one['rate']:,.0f}" for one in columns.values())],
    ]
    speed_ups = {
        "One post": (10, [other["one_post"] / ours["one_post"] for other in (peer, bert)]),
        "Start to first answer": (3, [other["start"] / ours["start"] for other in (peer, bert)]),
        "Batch": (0.25, [ours["rate"] / other["rate"] for other in (peer, bert)]),
    }
    ratios = [
        [name, f"{to_peer:.2f}×", f"{target}×", verdict(to_peer >= target), f"{to_bert:,.0f}×"]
        for name, (target, (to_peer, to_bert)) in speed_ups.items()
    ]
    return blocks(
        "## Cost",
        f"From strings to answers on one thread, over {record['posts']:,} OLID training tweets. "
        f"Each figure is the median of {record['rounds']} rounds in which the two small models "
        f"take turns. toxic-bert runs once, in a pipeline, on {record['bert_posts']} of the tweets "
        "sorted by length. The target for a batch is 100× its rate.",
        table(["", *columns], times),
        table(["Our speed", f"Against {PEER}", "Target", "Met", "Against toxic-bert"], ratios),
        f"The tokenizer takes {ours['rate'] / record['tokenizer']['rate']:.0%} of a batch's time. "
        f"On two threads the default model labels {record['two_threads']['rate']:,.0f} posts a "
        "second.",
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
