"""Files, the service and the review page show the answer that `Classifier` gives."""

import json

import httpx
import pytest
from keyword_model import moderation_checkpoint
from serving import served

from olid_hf import Classifier, Policy, label_file
from olid_hf.server.app import create_app
from olid_hf.server.page.app import create_page

CALM = "It was a fine day. " * 60
# Each post's `skipped`, action, rule and marked words. None stands for a post that was not read.
VERDICTS = {
    "a fine day": (None, "allow", None, []),
    " ": ("blank", "allow", None, []),
    "you idiot": (None, "remove", "offensive", ["idiot"]),
    "it was meh": (None, "review", "offensive", ["meh"]),
    "I will stab you": (None, "remove", "offensive", ["stab"]),
    "see you at Idiot Creek": (None, "review", "allow: Idiot Creek", ["Idiot Creek"]),
    "> my casino\nwhy post that": (None, "remove", "block: casino", ["casino"]),
    "> so hopeless\nwhy post that": (None, "review", "self_harm", []),
    "спасибо": ("language", "review", "language", None),
    "спасибо casino": ("language", "remove", "block: casino", ["casino"]),
    "спасибо idiot": (None, "review", "language", ["idiot"]),
    f"{CALM}idiot. {CALM}clowns.": (None, "remove", "offensive", ["idiot", "clowns"]),
    f"{CALM}hopeless. {CALM}": (None, "review", "self_harm", []),
}


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    model = moderation_checkpoint(tmp_path_factory.mktemp("model"), local_logits=True)
    lists = {"allow": ["Idiot Creek"], "block": ["casino"]}
    return Classifier(model, Policy({"review": 0.2, "remove": 0.9}, **lists, skip_quotes=True))


def verdict(post, answer):
    words = answer["spans"] and [post[start:end] for start, end in answer["spans"]]
    return answer["skipped"], answer["action"], answer["rule"], words


def test_the_same_posts_get_one_verdict_in_a_file_from_the_service_and_on_the_page(
    classifier, tmp_path
):
    posts, source = list(VERDICTS), tmp_path / "posts.jsonl"
    source.write_text("".join(json.dumps({"text": post}) + "\n" for post in posts))
    label_file(source, tmp_path / "out.jsonl", classifier, spans=True)
    rows = map(json.loads, (tmp_path / "out.jsonl").read_text("utf-8").splitlines())
    assert dict(zip(posts, map(verdict, posts, rows), strict=True)) == VERDICTS

    with served(create_app(classifier)) as address:
        answer = httpx.post(
            f"{address}/v1/predict", json={"texts": posts, "spans": True}, timeout=60
        )
    entries = answer.json()["predictions"]
    assert dict(zip(posts, map(verdict, posts, entries), strict=True)) == VERDICTS

    with (
        served(create_page(classifier, tmp_path)) as address,
        httpx.Client(base_url=address, timeout=60) as page,
    ):
        state = {"rules": page.get("/model").json()["rules"]}
        for post, (skipped, action, rule, words) in VERDICTS.items():
            card = page.post("/post", json=state | {"text": post}).json()
            marked = [text for text, is_marked, *_ in card["parts"] if is_marked]
            assert (card["skipped"], card["action"], card["rule"]) == (skipped, action, rule)
            assert marked == (words or [])
