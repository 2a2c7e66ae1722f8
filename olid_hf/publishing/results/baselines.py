"""The results page's part on what simpler systems score, and what the networks add to them."""

import numpy as np

from olid_hf.evaluation.comparisons import Comparison, about
from olid_hf.evaluation.saved_records import PEER, Records
from olid_hf.evaluation.scores import macro_f1
from olid_hf.heads import LABELS
from olid_hf.publishing import formats
from olid_hf.publishing.markdown import blocks, section, table
from olid_hf.publishing.results.score_tables import by_level, differences


def baseline_sections(records: Records, peer: Records, comparisons: list[Comparison]) -> str:
    return blocks(
        section("## Baselines", _baselines(records, peer)),
        section("## What the networks buy", differences(about(comparisons, "networks", "default"))),
    )


def _baselines(records: Records, peer: Records) -> str:
    tests = {x: run["test"] for runs in records.values() for x, run in runs.items() if run["test"]}
    rows = []
    for level in sorted(tests):
        supports = np.sum(tests[level]["confusion"], axis=1)
        true = np.repeat(range(len(supports)), supports)
        for index, label in enumerate(LABELS[level]):
            score = macro_f1(true, np.full_like(true, index), len(supports))
            scores = map(formats.figure, (score, supports[index] / len(true)))
            rows.append([f"always {label}", level.upper(), *scores])
    return blocks(
        by_level(["tfidf", PEER], records | peer),
        f"{PEER} {peer[PEER]['a']['version']} is used as it ships, without training on OLID: "
        f"`{peer[PEER]['a']['command']}`."
        if peer
        else "",
        table(["Constant answer", "Level", "Test", "Test accuracy"], rows),
    )
