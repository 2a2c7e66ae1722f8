import json
import subprocess
from pathlib import Path

import pytest
from keyword_model import keyword_checkpoint, moderation_checkpoint

from olid_hf import DEFAULT_MODEL, Classifier
from olid_hf.saving import read_json

EXAMPLE = Path(__file__).parents[1] / "examples" / "node"
POSTS = [
    "@someone thanks, what a LOVELY day 😍 https://example.com",
    "you &amp; your 𝐬𝐭𝐮𝐩𝐢𝐝 fri\u200bends are 1d10ts 🖕🏽 #GoAwayNow",
    "soooo goooood",
    "спасибо idiot",
]
LONG_POST = "thanks for the lovely day we had . " * 200 + "you idiot"


@pytest.mark.skipif(
    not (EXAMPLE / "node_modules").is_dir(), reason="needs `npm install` in examples/node"
)
@pytest.mark.parametrize(
    "make",
    [lambda _: Path(DEFAULT_MODEL), moderation_checkpoint, keyword_checkpoint],
    ids=["default", "format 2", "format 1"],
)
def test_node_gives_the_classifiers_answers(make, tmp_path):
    folder = make(tmp_path)
    posts = [*POSTS, LONG_POST] if read_json(folder / "config.json").get("any_length") else POSTS
    command = ["node", EXAMPLE / "predict.mjs", folder, *posts]
    lines = subprocess.check_output(command, encoding="utf-8").splitlines()
    classifier = Classifier(folder)
    # Node has no language detector, so its `english` is the network's own answer, if it has one.
    by_label = dict(zip(classifier.heads.labels, classifier.logits(posts).T, strict=True))
    english = (by_label["english"] >= 0).tolist() if "english" in by_label else [None] * len(posts)
    assert [json.loads(line) for line in lines] == [
        {
            "text": post,
            "scores": pytest.approx(prediction.scores, abs=1e-4),
            "categories": pytest.approx(prediction.categories, abs=1e-4),
            "english": is_english,
        }
        for post, prediction, is_english in zip(
            posts, classifier.predict(posts), english, strict=True
        )
    ]
