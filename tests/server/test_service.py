"""Our own route, Hugging Face's protocol, and what all routes share."""

import asyncio
import json
import re
import sys
from dataclasses import asdict
from http.client import HTTPConnection
from pathlib import Path

import httpx
import pytest
import schemathesis
from huggingface_hub import InferenceClient
from huggingface_hub.errors import HfHubHTTPError
from hypothesis import HealthCheck, Phase, given, settings
from keyword_model import keyword_checkpoint, moderation_checkpoint
from scipy.special import expit
from serving import KEY, served

from benchmarks import service as benchmark
from benchmarks.pages import RECORDS
from olid_hf import Classifier, Policy
from olid_hf.inference.policy import Thresholds
from olid_hf.saving import read_json
from olid_hf.server.app import create_app

BEARER = {"Authorization": f"Bearer {KEY}"}


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    model = moderation_checkpoint(tmp_path_factory.mktemp("model"))
    return Classifier(model, Policy(Thresholds(0.6, 0.97), block=["gold"]))


@pytest.fixture(scope="module")
def address(classifier):
    with served(create_app(classifier, KEY)) as address:
        yield address


@pytest.fixture(scope="module")
def client(address):
    with httpx.Client(base_url=address, headers=BEARER, timeout=60) as client:
        yield client


def test_it_answers_as_the_classifier_does(client, classifier):
    posts = ["you idiot", "", "gold", "fine " * 500 + "stab", "half \ud83d clowns"]
    answer = client.post("/v1/predict", content=json.dumps({"texts": posts})).json()
    expected = [asdict(prediction) for prediction in classifier.predict(posts)]
    for entry in expected:
        del entry["spans"], entry["passages"]
    assert answer == {"predictions": json.loads(json.dumps(expected))}
    one = client.post("/v1/predict", json={"texts": posts[0]}).json()
    assert one == {"predictions": answer["predictions"][:1]}
    assert client.post("/v1/predict", json={"texts": []}).json() == {"predictions": []}


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "not JSON"),
        (b'{"texts": "\xff"}', 400, "UTF-8"),
        (b"[" * 100_000, 400, "not JSON"),
        (b'["private"]', 422, "JSON object"),
        (b'{"text": "private"}', 422, "texts: Field required"),
        (b'{"texts": "private", "threshold": 1}', 422, "threshold: Extra"),
        (b'{"texts": "private", "\\ud83d": 1}', 422, "valid"),
        (b'{"texts": ["private", 1]}', 422, "texts.1: Input should be a valid string"),
        (json.dumps({"texts": ["private"] * 1001}), 422, "at most 1000 items"),
        (json.dumps({"texts": "private" * 15_000}), 422, "at most 100000 characters"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_is_named_and_not_repeated(client, body, status, cause):
    response = client.post("/v1/predict", content=body)
    assert response.status_code == status
    assert cause in response.json()["error"]
    assert "private" not in response.text


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_large_body_is_refused_before_it_has_all_been_sent(address, is_chunked):
    connection = HTTPConnection(address.removeprefix("http://"), timeout=60)
    size = {"Transfer-Encoding": "chunked"} if is_chunked else {"Content-Length": str(2**21)}
    connection.request("POST", "/v1/predict", headers=BEARER | size)
    if is_chunked:
        connection.send(b"%x\r\n%s\r\n" % (2**20 + 1, b" " * (2**20 + 1)))
    response = connection.getresponse()
    assert (response.status, b"1,048,576 bytes" in response.read()) == (413, True)
    connection.close()


def test_the_key_guards_all_but_health_and_descriptions(address):
    with httpx.Client(base_url=address) as stranger:
        for path in ("/health", "/docs", "/openapi.json", "/$discovery/rest"):
            assert stranger.get(path).status_code == 200
        for path in ("/", "/v1/predict", "/metrics"):
            assert stranger.post(path).status_code == 401
            assert stranger.post(path, params={"key": "wröng"}).status_code == 401
        assert stranger.get("/metrics", params={"key": KEY}).status_code == 200
        assert stranger.get("/metrics", headers={"X-Goog-Api-Key": KEY}).status_code == 200


def test_spans_and_censored_text_are_the_classifiers(client, classifier):
    posts = ["😀 you idiot", "fine", "buy gold", " ", "fine " * 500 + "stab"]
    body = {"texts": posts, "spans": True, "censor": True}
    entries = client.post("/v1/predict", json=body).json()["predictions"]
    assert [x["spans"] for x in entries] == [[[6, 11]], [], [[4, 8]], [], [[2500, 2504]]]
    assert [x["passages"] for x in entries[:2]] == [[[0, 11]], []]
    assert [x["censored"] for x in entries] == list(map(classifier.censor, posts))
    [entry] = client.post("/v1/predict", json={"texts": "idiot", "censor": True}).json()[
        "predictions"
    ]
    assert (entry["censored"], "spans" in entry) == ("*****", False)


def test_a_post_that_was_not_understood_is_calm_on_no_route(client):
    body = {"texts": "спасибо", "spans": True, "censor": True}
    [entry] = client.post("/v1/predict", json=body).json()["predictions"]
    assert (entry["skipped"], entry["action"], entry["scores"]) == ("language", "review", {})
    assert entry["subtask_a"] is entry["spans"] is entry["censored"] is None
    for post in ("спасибо", "спасибо hopeless"):
        refused = client.post("/", json={"inputs": ["fine", post]})
        assert refused.status_code == 422
        assert "inputs.1 is in another language" in refused.json()["error"]


def test_a_blocked_word_is_censored_in_a_post_that_was_not_understood(client):
    body = {"texts": "спасибо gold", "censor": True}
    [entry] = client.post("/v1/predict", json=body).json()["predictions"]
    assert (entry["action"], entry["censored"]) == ("remove", "спасибо ****")


def test_every_route_counts_its_verdicts_and_none_names_a_listed_word(classifier):
    def comment(text):
        return {"comment": {"text": text}, "requestedAttributes": {"TOXICITY": {}}}

    analyze = "/v1alpha1/comments:analyze"
    forums = [f"/coral{analyze}", f"/discourse{analyze}"]
    verdicts = {
        "fine. Thanks.": ("allow", "none"),
        "idiot": ("remove", "offensive"),
        "gold": ("remove", "block"),
        "спасибо": ("review", "language"),
    }
    app = create_app(classifier, coral_timeout=60)
    with served(app) as address, httpx.Client(base_url=address, timeout=60) as client:
        client.post("/v1/predict", json={"texts": list(verdicts)})
        client.post("/", json={"inputs": list(verdicts)})
        for post in verdicts:
            for path in (analyze, *forums):
                client.post(path, json=comment(post) | {"spanAnnotations": True})
            batch = f"--b\n\nPOST {analyze}\n\n{json.dumps(comment(post))}\n--b--"
            headers = {"Content-Type": "multipart/mixed; boundary=b"}
            client.post("/batch", content=batch, headers=headers)
        counts = client.get("/metrics").text
    assert set(re.findall(r"^olid_actions_total(.*)", counts, re.M)) == {
        f'{{action="{action}",route="{route}",rule="{rule}"}} 1.0'
        for route in ("/v1/predict", "/", analyze, "/batch", *forums)
        for action, rule in verdicts.values()
    }
    assert "gold" not in counts


def test_a_model_that_marks_no_words_says_so(tmp_path):
    with served(create_app(Classifier(keyword_checkpoint(tmp_path)))) as address:
        response = httpx.post(f"{address}/v1/predict", json={"texts": "a", "censor": True})
    assert (response.status_code, "mark words" in response.json()["error"]) == (422, True)


def test_only_named_origins_may_call_from_a_browser(classifier, address):
    forum, allowed = "https://forum.example", "access-control-allow-origin"

    def preflight(address, origin):
        headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        headers["Access-Control-Request-Headers"] = "content-type,x-goog-api-key"
        response = httpx.options(f"{address}/v1alpha1/comments:analyze", headers=headers)
        return response.status_code, response.headers.get(allowed)

    assert preflight(address, forum) == (400, None)
    with served(create_app(classifier, KEY, [forum])) as address:
        assert preflight(address, forum) == (200, forum)
        assert preflight(address, "https://other.example") == (400, None)
        # A page can read an error too.
        refused = httpx.post(f"{address}/v1/predict", headers={"Origin": forum})
        assert (refused.status_code, refused.headers[allowed]) == (401, forum)


def test_a_failure_is_logged_without_the_post(client, classifier, monkeypatch, caplog):
    def fail(texts, spans):
        raise RuntimeError(texts)

    with monkeypatch.context() as patch:
        patch.setattr(classifier, "predict", fail)
        assert client.post("/v1/predict", json={"texts": "private"}).status_code == 500
    assert "RuntimeError" in caplog.text
    assert "private" not in caplog.text
    assert client.post("/v1/predict", json={"texts": "fine"}).status_code == 200


def test_inference_client(address):
    def scores(query="", **parameters):
        answer = InferenceClient(address + query, token=KEY).text_classification(
            "you idiot", **parameters
        )
        return [(entry.label, entry.score) for entry in answer]

    assert scores() == [("OFF", pytest.approx(expit(4))), ("NOT", pytest.approx(expit(-4)))]
    assert [label for label, _ in scores("?subtask=categories", top_k=2)] == ["insult", "profanity"]
    assert scores("?subtask=c", top_k=1, function_to_apply="softmax")[0][0] == "IND"
    with pytest.raises(HfHubHTTPError, match="Give softmax"):
        scores(function_to_apply="none")
    with pytest.raises(HfHubHTTPError, match="a, b, c, categories"):
        scores("?subtask=d")


def test_hugging_face_inputs_may_be_a_list_but_not_blank(client):
    answer = client.post("/", json={"inputs": ["fine", "idiot"]}).json()
    assert [best["label"] for best, _ in answer] == ["NOT", "OFF"]
    assert "inputs.1 is blank" in client.post("/", json={"inputs": ["a", " "]}).json()["error"]


def test_the_manuals_python_runs(classifier):
    manual = (Path(__file__).parents[2] / "docs/service.md").read_text(encoding="utf-8")
    [code] = re.findall(r"test_service.py -->\n```python\n(.*?)```", manual, re.S)
    with served(create_app(classifier)) as address:
        exec(code.replace("http://127.0.0.1:8000", address), {})
        counts = httpx.get(f"{address}/metrics").text
    assert 'olid_request_seconds_count{route="/",status="200"} 2.0' in counts


def test_our_route_keeps_to_its_openapi_description(address):
    refusals = {"negative_data_rejection": {"expected-statuses": [400, 401, 413, 422]}}
    config = schemathesis.Config.from_dict({"checks": refusals})
    schema = schemathesis.openapi.from_url(f"{address}/openapi.json", config=config)
    operation = schema["/v1/predict"]["POST"]
    modes = schemathesis.GenerationMode
    statuses = set()

    @given(operation.as_strategy() | operation.as_strategy(generation_mode=modes.NEGATIVE))
    @settings(
        max_examples=40,
        derandomize=True,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    def check(case):
        statuses.add(case.call_and_validate(headers=BEARER).status_code)

    check()
    assert {200, 422} <= statuses


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads /proc")
def test_the_benchmark_measures_all_that_its_record_has(tmp_path, monkeypatch):
    monkeypatch.setattr(benchmark, "UPLOADS", 40)
    with benchmark.server(str(moderation_checkpoint(tmp_path))) as (pid, port):
        record = asyncio.run(benchmark.measure(pid, port, ["what a lovely day it is"], 0.25, 0))
    assert 50 < record["usual_megabytes"] < record["worst_megabytes"] < 500
    committed = read_json(RECORDS / "default" / "service.json")
    assert record.keys() == committed.keys() - {"machine", "model_sha256"}
