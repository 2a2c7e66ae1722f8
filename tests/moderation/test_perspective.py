"""Perspective's protocol, through Google's own client."""

import json
import re
from pathlib import Path

import pytest
from googleapiclient import discovery
from googleapiclient.errors import HttpError
from keyword_model import keyword_checkpoint, moderation_checkpoint
from scipy.special import expit
from serving import KEY, served

from olid_hf import Classifier
from olid_hf.moderation.service.app import create_app
from olid_hf.moderation.service.attributes import attributes_of

TOXICITY = {"TOXICITY": {}}


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    classifier = Classifier(moderation_checkpoint(tmp_path_factory.mktemp("model")))
    with served(create_app(classifier, KEY)) as address:
        yield address


def analyze(address, text, attributes=TOXICITY, key=KEY, **fields):
    url = f"{address}/$discovery/rest?version=v1alpha1"
    options = {"developerKey": key, "static_discovery": False, "discoveryServiceUrl": url}
    with discovery.build("commentanalyzer", "v1alpha1", **options) as client:
        body = {"comment": {"text": text}, "requestedAttributes": attributes} | fields
        return client.comments().analyze(body=body).execute()


def test_the_whole_answer(address):
    ignored = {"doNotStore": True, "sessionId": "s", "communityId": "c", "context": {"entries": []}}
    score = {"value": pytest.approx(expit(4)), "type": "PROBABILITY"}
    assert analyze(address, "😀 idiot", clientToken="t", **ignored) == {
        "attributeScores": {
            "TOXICITY": {
                "summaryScore": score,
                "spanScores": [{"begin": 0, "end": 8, "score": score}],
            }
        },
        "languages": ["en"],
        "detectedLanguages": ["en"],
        "clientToken": "t",
    }


@pytest.mark.parametrize(
    ("post", "holding"),
    [
        ("a fine day", ""),
        ("damn", "TOXICITY PROFANITY"),
        ("idiot", "TOXICITY INSULT"),
        ("damn idiot", "TOXICITY PROFANITY INSULT SEVERE_TOXICITY"),
        ("stab", "TOXICITY THREAT THREAT_EXPERIMENTAL SEVERE_TOXICITY"),
        ("vermin", "TOXICITY INSULT IDENTITY_ATTACK SEVERE_TOXICITY"),
        ("nudes", "TOXICITY SEXUALLY_EXPLICIT"),
    ],
)
def test_each_attribute_follows_its_category(address, post, holding):
    names = ["TOXICITY", "SEVERE_TOXICITY", "IDENTITY_ATTACK", "INSULT", "PROFANITY", "THREAT"]
    names += ["SEXUALLY_EXPLICIT", "THREAT_EXPERIMENTAL"]
    wish = {"scoreType": "PROBABILITY", "scoreThreshold": 0.5}
    answer = analyze(address, post, dict.fromkeys(names, wish))
    assert set(answer["attributeScores"]) == set(holding.split())


def test_sentences_are_scored_at_offsets_in_utf_16(address):
    answer = analyze(address, "\n 😀 Hi.  You idiot!\n\nBye \ud83d\n", spanAnnotations=True)
    spans = answer["attributeScores"]["TOXICITY"]["spanScores"]
    found = [(span["begin"], span["end"], span["score"]["value"] > 0.5) for span in spans]
    assert found == [(0, 10, False), (10, 22, True), (22, 28, False)]


@pytest.mark.parametrize("empty", [[], None])
def test_what_other_clients_write_is_taken(address, empty):
    answer = analyze(address, "bonjour", {"TOXICITY": empty}, languages="en-GB", span_annotations=1)
    assert (answer["languages"], answer["detectedLanguages"]) == (["en-GB"], ["und"])


@pytest.mark.parametrize(
    ("text", "fields", "error_type", "cause"),
    [
        (" ", {}, "COMMENT_EMPTY", "non-empty"),
        ("a", {"comment": None}, "COMMENT_EMPTY", "non-empty"),
        ("é" * 10_241, {}, "COMMENT_TOO_LONG", "20,480 bytes"),
        ("a" * 2**20, {}, "COMMENT_TOO_LONG", "bytes"),
        ("a", {"attributes": {}}, "NO_REQUESTED_ATTRIBUTES", "requestedAttributes"),
        ("a", {"languages": ["fr"]}, "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE", "fr"),
        ("bonjour", {}, "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE", "This model reads: en."),
        ("a", {"attributes": {"FLIRTATION": {}}}, "INVALID_REQUEST", "FLIRTATION"),
        ("a", {"attributes": {"INSULT": {"scoreType": "RAW"}}}, "INVALID_REQUEST", "scoreType"),
        ("a", {"comment": {"text": "a", "type": "HTML"}}, "INVALID_REQUEST", "PLAIN_TEXT"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_errors_have_googles_form(address, text, fields, error_type, cause):
    with pytest.raises(HttpError) as raised:
        analyze(address, text, **fields)
    error = json.loads(raised.value.content)["error"]
    assert (raised.value.status_code, error["code"], error["status"]) == (
        400,
        400,
        "INVALID_ARGUMENT",
    )
    assert raised.value.error_details[0]["errorType"] == error_type
    assert cause in raised.value.reason


def test_a_wrong_key_is_refused(address):
    with pytest.raises(HttpError, match="key is missing or wrong") as raised:
        analyze(address, "a", key="another")
    assert raised.value.status_code == 401


def test_a_model_with_no_categories_answers_toxicity_alone(tmp_path):
    assert list(attributes_of(Classifier(keyword_checkpoint(tmp_path)))) == ["TOXICITY"]


def test_the_manuals_python_runs(address, capsys):
    manual = (Path(__file__).parents[2] / "docs/perspective.md").read_text(encoding="utf-8")
    [code] = re.findall(r"```python\n(.*?)```", manual, re.S)
    exec(code.replace("http://127.0.0.1:8000", address).replace("your-key", KEY), {})
    assert float(capsys.readouterr().out) == pytest.approx(expit(4))
