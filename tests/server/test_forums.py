"""Coral and Discourse, set up as the manual says, with the requests that their sources build."""

import re
from pathlib import Path
from urllib.parse import urljoin

import httpx
import pytest
from keyword_model import moderation_checkpoint
from serving import KEY, served

from olid_hf import Classifier, Policy
from olid_hf.inference.policy import Thresholds
from olid_hf.server import forums
from olid_hf.server.app import create_app
from olid_hf.server.perspective import UNREAD

MANUAL = (Path(__file__).parents[2] / "docs/service.md").read_text(encoding="utf-8")
CORAL_ENDPOINT, RUBY = re.findall(r"test_forums.py -->\n```\w+\n(.*?)\n```", MANUAL, re.S)
DISCOURSE_CONSTANTS = dict(re.findall(r'(\w+) = "(.*)"', RUBY))


def call_as_coral(address, operation, body, key=KEY):
    url = f"{CORAL_ENDPOINT.replace('https://HOST', address)}/comments:{operation}"
    return httpx.post(url, params={"key": key}, json=body, timeout=60)


def coral(address, text, attribute="TOXICITY", language="en", key=KEY):
    body = {"comment": {"text": text}, "languages": [language], "doNotStore": True}
    return call_as_coral(address, "analyze", body | {"requestedAttributes": {attribute: {}}}, key)


def discourse(address, text, attribute="TOXICITY", key=KEY):
    # The path of each request replaces any that the domain has.
    domain = DISCOURSE_CONSTANTS["GOOGLE_API_DOMAIN"].replace("https://HOST", address)
    url = urljoin(domain, DISCOURSE_CONSTANTS["ANALYZE_COMMENT_ENDPOINT"])
    body = {"comment": {"text": text}, "doNotStore": True}
    body["requestedAttributes"] = {attribute: {"scoreType": "PROBABILITY"}}
    return httpx.post(url, params={"key": key}, json=body, timeout=60)


def score(response, attribute="TOXICITY"):
    return response.raise_for_status().json()["attributeScores"][attribute]["summaryScore"]["value"]


each_forum = pytest.mark.parametrize("forum", [coral, discourse])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return moderation_checkpoint(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module", params=[None, "standard"])
def address(model, request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(forums, "DISCOURSE_TIMEOUT", 60)
        app = create_app(Classifier(model, request.param), KEY, coral_timeout=60)
    with served(app) as address:
        yield address


@each_forum
@pytest.mark.parametrize("attribute", ["TOXICITY", "SEVERE_TOXICITY"])
@pytest.mark.filterwarnings("ignore:Posts of over")
def test_a_comment_is_judged_or_held_and_never_refused(address, forum, attribute):
    def score_of(text):
        return score(forum(address, text, attribute), attribute)

    assert score_of("") == score_of(" \n") == 0
    assert 0 < score_of("[b]fine[/b] **day** " * 2000) < 0.1
    assert score_of("fine " * 6399 + "stab") > 0.94
    for unread in ("спасибо", "a" * 100_001, "a" * 2**20):
        assert score_of(unread) == UNREAD


@pytest.mark.parametrize("language", ["es", "de", "fr-FR", "pt-BR", "zh-CN"])
def test_a_comment_is_judged_whatever_its_sites_language(address, language):
    assert score(coral(address, "a fine day", language=language)) < 0.1
    assert score(coral(address, "you idiot", language=language)) > 0.95
    assert score(coral(address, "спасибо", language=language)) == UNREAD


@each_forum
def test_a_policy_may_let_other_languages_through(model, forum):
    policy = Policy(Thresholds(0.6), review_other_languages=False)
    with served(create_app(Classifier(model, policy), coral_timeout=60)) as address:
        assert score(forum(address, "спасибо")) == 0


@each_forum
def test_a_failure_holds_the_comment_and_is_counted_once(model, forum):
    classifier = Classifier(model)
    classifier.predict = None
    with served(create_app(classifier, coral_timeout=60)) as address:
        assert score(forum(address, "fine")) == UNREAD
        unknown = forum(address, "fine", "SPAM")
        assert (score(unknown, "SPAM"), "SPAM" in unknown.json()["unread"]) == (UNREAD, True)
        assert score(forum(address, "a" * 2**20)) == UNREAD
        counts = httpx.get(f"{address}/metrics").text
    found = re.findall(r'^olid_actions_total{action="review",.*rule="(.*)"} (.*)', counts, re.M)
    assert dict(found) == {"error": "2.0", "too long": "1.0"}


@each_forum
def test_a_wrong_key_is_an_error(address, forum):
    [detail] = forum(address, "fine", key="another").json()["error"]["details"]
    assert detail["reason"] == "API_KEY_INVALID"


def test_coral_may_send_a_moderators_decision(address):
    body = {"comment": {"text": "a"}, "languages": ["pt-BR"], "clientToken": "comment:1"}
    body["attributeScores"] = {"APPROVED": {"summaryScore": {"value": 1}}}
    assert call_as_coral(address, "suggestscore", body).json() == {"clientToken": "comment:1"}
