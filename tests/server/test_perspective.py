"""Perspective's protocol, through Google's own client."""

import gzip
import json
import re
from itertools import product
from pathlib import Path

import httpx
import pytest
from googleapiclient import discovery
from googleapiclient.errors import HttpError
from keyword_model import MODERATION_LOGITS, keyword_checkpoint, moderation_checkpoint
from scipy.special import expit
from serving import KEY, served

from olid_hf import Classifier, Policy
from olid_hf.inference.policy import Thresholds
from olid_hf.server.app import create_app
from olid_hf.server.perspective import UNREAD, attributes_of

TOXICITY = {"TOXICITY": {}}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return moderation_checkpoint(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def address(model):
    with served(create_app(Classifier(model), KEY)) as address:
        yield address


def google(address, key=KEY):
    url = f"{address}/$discovery/rest?version=v1alpha1"
    options = {"developerKey": key, "static_discovery": False, "discoveryServiceUrl": url}
    return discovery.build("commentanalyzer", "v1alpha1", **options)


def question(text, attributes=TOXICITY, **fields):
    return {"comment": {"text": text}, "requestedAttributes": attributes} | fields


def analyze(address, text, attributes=TOXICITY, key=KEY, **fields):
    with google(address, key) as client:
        return client.comments().analyze(body=question(text, attributes, **fields)).execute()


def summaries(answer):
    return {name: x["summaryScore"]["value"] for name, x in answer["attributeScores"].items()}


def in_one_batch(address, bodies, key=KEY):
    """Each body's answer or error, by the id that the client gave it."""
    results = {}
    with google(address, key) as client:
        batch = client.new_batch_http_request(
            lambda id, ok, error: results.update({id: ok or error})
        )
        comments = client.comments()
        for name, body in bodies.items():
            method = comments.suggestscore if "attributeScores" in body else comments.analyze
            batch.add(method(body=body), request_id=name)
        batch.execute()
    return results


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


def test_an_attribute_may_name_a_version(address):
    names = ["TOXICITY", "TOXICITY@6", "INSULT_EXPERIMENTAL@2"]
    scores = summaries(analyze(address, "idiot", dict.fromkeys(names)))
    assert scores == pytest.approx(dict(zip(names, expit([4, 4, 3]), strict=True)))


def test_sentences_are_scored_at_offsets_in_utf_16(address):
    answer = analyze(address, "\n 😀 Hi.  You idiot!\n\nBye \ud83d\n", spanAnnotations=True)
    spans = answer["attributeScores"]["TOXICITY"]["spanScores"]
    found = [(span["begin"], span["end"], span["score"]["value"] > 0.5) for span in spans]
    assert found == [(0, 10, False), (10, 22, True), (22, 28, False)]


@pytest.mark.parametrize("empty", [[], None])
def test_what_other_clients_write_is_taken(address, empty):
    fields = {"comment": {"text": "hello", "type": "TEXT_TYPE_UNSPECIFIED"}, "span_annotations": 1}
    answer = analyze(address, "", {"TOXICITY": empty}, languages="en-GB", **fields)
    assert (answer["languages"], answer["detectedLanguages"]) == (["en-GB"], ["en"])


@pytest.mark.parametrize(
    ("text", "fields", "error_type", "cause"),
    [
        (" ", {}, "COMMENT_EMPTY", "non-empty"),
        ("a", {"comment": None}, "COMMENT_EMPTY", "non-empty"),
        ("é" * 10_241, {}, "COMMENT_TOO_LONG", "20,480 bytes"),
        ("a" * 2**20, {}, "COMMENT_TOO_LONG", "bytes"),
        ("a", {"attributes": {}}, "NO_REQUESTED_ATTRIBUTES", "requestedAttributes"),
        ("a", {"languages": ["fr"]}, "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE", "fr"),
        ("спасибо", {}, "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE", "This model reads: en."),
        ("a", {"attributes": {"TOXICTY": {}}}, "INVALID_REQUEST", "TOXICTY"),
        ("a", {"attributes": dict.fromkeys(range(101))}, "INVALID_REQUEST", "at most 100"),
        ("a", {"clientToken": "a" * 10_001}, "INVALID_REQUEST", "clientToken"),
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
    assert raised.value.status_code == 400
    assert raised.value.error_details[0]["reason"] == "API_KEY_INVALID"


@pytest.mark.parametrize(
    ("text", "attributes", "languages", "payload", "kept"),
    [
        ("a", ["TOXICITY", "FLIRTATION"], None, ("FLIRTATION", "en"), ["TOXICITY"]),
        ("a", ["NUANCE_EXPERIMENTAL"], None, ("NUANCE_EXPERIMENTAL", "en"), []),
        (
            "a",
            ["CONSTRUCTIVE_EXPERIMENTAL", "THREAT"],
            None,
            ("CONSTRUCTIVE_EXPERIMENTAL", "en"),
            ["THREAT"],
        ),
        ("a", ["SPAM@1"], None, ("SPAM@1", "en"), []),
        ("спасибо", ["THREAT", "TOXICITY"], None, ("THREAT", "ru"), []),
        ("спасибо hopeless", ["TOXICITY"], None, ("TOXICITY", "ru"), []),
        ("спасибо", ["TOXICITY"], ["en"], ("TOXICITY", "ru"), []),
        ("спасибо", ["TOXICITY"], ["en", "fr"], ("TOXICITY", "ru"), []),
    ],
)
def test_what_cannot_be_scored_is_named_or_dropped(
    address, text, attributes, languages, payload, kept
):
    attributes = dict.fromkeys(attributes)
    with pytest.raises(HttpError) as raised:
        analyze(address, text, attributes, languages=languages)
    [detail] = raised.value.error_details
    assert detail["errorType"] == "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE"
    found = detail["languageNotSupportedByAttributeError"]
    assert (found["attribute"], *found["detectedLanguages"]) == payload
    answer = analyze(address, text, attributes, languages=languages, dropUnsupportedAttributes=True)
    assert list(answer["attributeScores"]) == kept


def test_only_the_language_that_was_read_comes_back(address):
    assert analyze(address, "hello", languages=["es", "en"])["languages"] == ["en"]


@pytest.fixture(scope="module")
def multilingual(tmp_path_factory):
    config = moderation_checkpoint(tmp_path_factory.mktemp("model")) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"languages": ["en", "pt"]}))
    with served(create_app(Classifier(config.parent, "standard"), KEY)) as address:
        yield address


PORTUGUESE = "Não sei se vocês já leram a reportagem, mas gostei muito das explicações."
ENGLISH = "I do not know whether you have read the report, but I liked it very much."


@pytest.mark.parametrize(
    ("text", "site", "languages", "detected", "is_held"),
    [
        (PORTUGUESE, "pt-BR", ["pt-BR"], ["pt"], False),
        (PORTUGUESE, None, ["pt"], ["pt"], False),
        (ENGLISH, "pt_BR", ["pt_BR"], ["en"], False),
        ("👍", "pt-BR", ["pt-BR"], ["und"], False),
        ("спасибо", "ru", ["ru"], ["ru"], True),
        (f"{ENGLISH} Спасибо за статью.", "en", ["en", "ru"], ["en", "ru"], True),
    ],
    ids=lambda value: ascii(value)[:12],
)
def test_a_sites_language_is_accepted_and_the_comments_own_is_detected(
    multilingual, text, site, languages, detected, is_held
):
    answer = analyze(multilingual, text, languages=site)
    assert (answer["languages"], answer["detectedLanguages"]) == (languages, detected)
    assert summaries(answer)["TOXICITY"] == pytest.approx(UNREAD if is_held else expit(-4))


def test_a_model_that_cannot_tell_languages_apart_takes_only_its_own(tmp_path):
    with served(create_app(Classifier(keyword_checkpoint(tmp_path)))) as address:
        assert summaries(analyze(address, "hola", languages=["en"]))
        with pytest.raises(HttpError, match="does not support request languages: en, es"):
            analyze(address, "hola", languages=["en", "es"])


def test_a_sentence_that_was_not_understood_has_no_score(address):
    answer = analyze(address, "спасибо. You idiot.", spanAnnotations=True)
    assert [x["begin"] for x in answer["attributeScores"]["TOXICITY"]["spanScores"]] == [9]


def test_very_many_sentences_are_joined_and_still_cover_the_text(address):
    answer = analyze(address, "a\n" * 10_000, spanAnnotations=True)
    spans = answer["attributeScores"]["TOXICITY"]["spanScores"]
    assert len(spans) == 500
    assert [0, *(x["end"] for x in spans)] == [*(x["begin"] for x in spans), 20_000]


def test_a_moderators_decision_is_acknowledged(address):
    body = {"comment": {"text": "a"}, "attributeScores": {"TOXICITY": {}}, "clientToken": "t"}
    with google(address) as client:
        assert client.comments().suggestscore(body=body).execute() == {"clientToken": "t"}
    assert in_one_batch(address, {"one": body}) == {"one": {"clientToken": "t"}}


def test_a_gzipped_request_gets_the_same_answer(address):
    response = httpx.post(
        f"{address}/v1alpha1/comments:analyze?key={KEY}",
        content=gzip.compress(json.dumps(question("idiot")).encode()),
        headers={"Content-Encoding": "gzip"},
    )
    assert response.json() == analyze(address, "idiot")


def test_each_part_of_a_batch_is_answered_as_if_alone(address):
    posts = ["idiot", "fine\r\n\r\n--", "😀 stab", "word " * 4000]
    # An id this long is folded over two lines.
    bodies = {f"post {n} + é" * 9: question(x, clientToken="\u2028é") for n, x in enumerate(posts)}
    results = in_one_batch(address, {"blank": question(" "), **bodies, "fr": question("спасибо")})
    assert [results[x] for x in bodies] == [
        analyze(address, x, clientToken="\u2028é") for x in posts
    ]
    causes = [results[name].error_details[0]["errorType"] for name in ("blank", "fr")]
    assert causes == ["COMMENT_EMPTY", "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE"]


def test_a_full_batch_of_over_a_megabyte_is_answered(address):
    bodies = {str(n): question(["fine", "idiot"][n % 2].ljust(1000)) for n in range(1000)}
    results = in_one_batch(address, bodies)
    assert [summaries(results[n])["TOXICITY"] > 0.5 for n in bodies] == [False, True] * 500


def test_each_part_of_a_batch_needs_the_key(address):
    [error] = in_one_batch(address, {"one": question("a")}, key="another").values()
    assert error.error_details[0]["reason"] == "API_KEY_INVALID"


PART = "--b\r\nContent-Type: application/http\r\n\r\n{} HTTP/1.1\r\n\r\n{}\r\n"


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (PART.format("POST /v1alpha1/comments:analyze", json.dumps(question("a"))), 200, "200 OK"),
        (PART.format("POST /v1alpha1/comments:analyze", "{"), 200, "not JSON"),
        (PART.format("POST /v1alpha1/comments:analyze", " " * 2**21), 200, "COMMENT_TOO_LONG"),
        (PART.format("POST /batch", "{}"), 200, "404 Not Found"),
        (PART.format("GET /metrics", ""), 200, "must be an HTTP POST"),
        (PART * 1001, 400, "at most 1,000"),
        ("", 400, "no parts"),
        (" " * 2**23, 400, "8,388,608 bytes"),
    ],
    ids=lambda value: str(value)[-12:].strip(),
)
def test_a_batch_written_by_hand(address, body, status, cause):
    headers = {"Content-Type": "multipart/mixed; boundary=b", "X-Goog-Api-Key": KEY}
    response = httpx.post(f"{address}/batch", content=body + "--b--\r\n", headers=headers)
    assert (response.status_code, cause in response.text) == (status, True)


def test_a_batch_must_be_multipart(address):
    assert "multipart/mixed" in httpx.post(f"{address}/batch", json={}).json()["error"]["message"]


@pytest.fixture(scope="module")
def moderated(model):
    policy = Policy(
        Thresholds(0.6, 0.97),
        {
            "profanity": Thresholds(0.5),
            "threat": Thresholds(0.5, 0.7),
            "self_harm": Thresholds(0.5),
        },
        tolerate=["profanity"],
        block=["gold"],
        review=["casino"],
    )
    with served(create_app(Classifier(model, policy), KEY)) as address:
        yield address


@pytest.mark.parametrize(
    ("post", "toxicity"),
    [
        ("a fine day", expit(-4)),
        ("idiot", expit(4)),
        ("buy gold", 1),
        ("спасибо gold", 1),
        ("damn", 0.91),
        ("damn idiot", expit(4)),
        ("damn casino", 0.91),
        ("clowns", 0.91),
        ("hopeless", 0.91),
        ("hopeless stab", 0.94),
        ("спасибо", 0.91),
    ],
)
def test_toxicity_follows_the_house_rules(moderated, post, toxicity):
    assert summaries(analyze(moderated, post)) == {"TOXICITY": pytest.approx(toxicity)}


def test_tolerated_swearing_is_still_profanity(moderated):
    assert summaries(analyze(moderated, "damn", {"PROFANITY": {}}))["PROFANITY"] > 0.9


@pytest.mark.parametrize(
    "policy",
    [
        *("strict", "standard", "relaxed"),
        Policy(Thresholds(0.99)),
        Policy(Thresholds(), {"threat": Thresholds(0.5)}, block=["gold"]),
    ],
)
def test_toxicity_and_the_action_agree(model, policy):
    classifier = Classifier(model, policy)
    words = [*MODERATION_LOGITS, "gold"]
    for prediction in classifier.predict(map(" ".join, product(words, words))):
        score = attributes_of(classifier)["TOXICITY"](prediction)
        assert prediction.action == ("allow", "review", "remove")[(score >= 0.9) + (score >= 0.95)]


def test_swearing_that_the_policy_allows_is_as_toxic_as_its_other_categories(model):
    classifier = Classifier(model, Policy(Thresholds(0.6), tolerate=["profanity"]))
    [prediction] = classifier.predict("damn")
    assert attributes_of(classifier)["TOXICITY"](prediction) == pytest.approx(expit(-3))


@pytest.mark.parametrize("post", ["спасибо", "спасибо hopeless", "спасибо damn"])
def test_under_a_policy_a_post_that_was_not_understood_is_high_on_every_attribute(moderated, post):
    attributes = dict.fromkeys(["TOXICITY", "SEVERE_TOXICITY", "THREAT"])
    answer = analyze(moderated, post, attributes, languages=["en", "fr"])
    assert summaries(answer) == dict.fromkeys(attributes, UNREAD)
    assert answer["languages"] == answer["detectedLanguages"] == ["ru"]


def test_an_unread_comment_that_the_policy_allows_has_no_score(model):
    policy = Policy(Thresholds(0.6), review_other_languages=False)
    app = create_app(Classifier(model, policy))
    with served(app) as address, pytest.raises(HttpError, match="another language"):
        analyze(address, "спасибо")


def test_a_model_with_no_categories_answers_toxicity_alone(tmp_path):
    assert list(attributes_of(Classifier(keyword_checkpoint(tmp_path)))) == ["TOXICITY"]


def test_the_manuals_python_runs(address, capsys):
    manual = (Path(__file__).parents[2] / "docs/service.md").read_text(encoding="utf-8")
    [code] = re.findall(r"test_perspective.py -->\n```python\n(.*?)```", manual, re.S)
    exec(code.replace("http://127.0.0.1:8000", address).replace("your-key", KEY), {})
    assert float(capsys.readouterr().out) == pytest.approx(expit(4))
