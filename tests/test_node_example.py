import json
import subprocess
from pathlib import Path

import pytest

from olid_hf import DEFAULT_MODEL, Classifier

EXAMPLE = Path(__file__).parents[1] / "examples" / "node"
POSTS = [
    "@someone thanks, what a LOVELY day 😍 https://example.com",
    "you &amp; your 𝐬𝐭𝐮𝐩𝐢𝐝 fri\u200bends are 1d10ts 🖕🏽 #GoAwayNow",
    "soooo goooood",
]


@pytest.mark.skipif(
    not (EXAMPLE / "node_modules").is_dir(), reason="needs `npm install` in examples/node"
)
def test_node_gives_the_classifiers_scores():
    command = ["node", EXAMPLE / "predict.mjs", DEFAULT_MODEL, *POSTS]
    lines = subprocess.check_output(command, encoding="utf-8").splitlines()
    assert [json.loads(line) for line in lines] == [
        {"text": post, "scores": pytest.approx(prediction.scores, abs=1e-4)}
        for post, prediction in zip(POSTS, Classifier().predict(POSTS), strict=True)
    ]
