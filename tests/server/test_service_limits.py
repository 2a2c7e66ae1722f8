"""Clients that are large, many, slow or gone, and what the others get meanwhile."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from threading import Event
from types import SimpleNamespace

import httpx
import numpy as np
import onnx
import pytest
from keyword_model import moderation_checkpoint
from onnx import TensorProto, helper, numpy_helper
from serving import connect, eventually, served

from olid_hf import Classifier
from olid_hf.server import connections, forums, gate, scorer
from olid_hf.server.app import create_app, server_config
from olid_hf.server.perspective import UNREAD

GZIP = {"Content-Encoding": "gzip"}
LONG = "stuck " + "word " * 10_000


@pytest.fixture
def service(tmp_path):
    """Its model is stuck on any post that starts with "stuck", until it is `released`."""
    classifier = Classifier(moderation_checkpoint(tmp_path))
    own = SimpleNamespace(entered=Event(), released=Event(), read=[])
    predict = classifier.predict

    def predict_when_released(texts, spans):
        own.read += texts
        if texts[0].startswith("stuck"):
            own.entered.set()
            assert own.released.wait(60)
        return predict(texts, spans=spans)

    classifier.predict = predict_when_released
    own.app = create_app(classifier, coral_timeout=0.2)
    with (
        served(own.app) as own.address,
        httpx.Client(base_url=own.address, timeout=60) as own.client,
        ThreadPoolExecutor() as own.pool,
    ):
        own.send = lambda texts: own.client.post("/v1/predict", json={"texts": texts})
        own.counts = lambda: own.client.get("/metrics").text
        yield own
        own.released.set()


def sent(address, body, path="/v1/predict", content_type="application/json"):
    """A connection on which a whole request has gone out."""
    body = body if isinstance(body, str) else json.dumps(body)
    connection = connect(address)
    head = f"Host: a\r\nContent-Type: {content_type}\r\nContent-Length: {len(body)}"
    connection.sendall(f"POST {path} HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
    return connection


def comment(text):
    return {"comment": {"text": text}, "requestedAttributes": {"TOXICITY": {}}}


@pytest.mark.parametrize(
    ("stuck", "others"),
    [
        (LONG, ["idiot", "a long comment, " * 500]),
        ("stuck " + "⒇" * 10_000, ["idiot", "a long comment, " * 1280]),
        ("stuck " + "⒇" * 500, ["idiot", "word " * 100]),
    ],
    ids=["long", "many tokens", "few characters"],
)
def test_a_post_holds_up_no_much_shorter_one(service, stuck, others):
    waiting = service.pool.submit(service.send, stuck)
    assert service.entered.wait(60)
    assert [service.send(post).status_code for post in others] == [200, 200]
    assert not waiting.done()
    service.released.set()
    assert waiting.result().status_code == 200


def test_overload_is_refused_and_counted_until_there_is_room(service, monkeypatch):
    monkeypatch.setattr(scorer, "DEFAULT_TIMEOUT", 0)
    monkeypatch.setattr(scorer, "MAX_SLOWDOWN", 1)
    waiting = service.pool.submit(service.send, "stuck " + "." * 90_000)
    assert service.entered.wait(60)
    refused = service.send(["." * 90_000] * 2)
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
    assert 'olid_timeouts_total{route="/v1/predict"} 1.0' in service.counts()
    service.released.set()
    waiting.result()
    assert service.send(["." * 90_000] * 2).status_code == 200


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/predict", {"texts": "gone " * 1000}),
        ("/", {"inputs": "gone " * 1000}),
        ("/v1alpha1/comments:analyze", comment("gone " * 1000)),
    ],
)
def test_a_waiting_request_whose_client_has_gone_is_not_scored(service, path, body):
    service.pool.submit(service.send, "stuck " * 1000)
    assert service.entered.wait(60)
    sent(service.address, body, path).close()
    assert eventually(lambda: f'route="{path}",status="499"' in service.counts())
    service.released.set()
    assert service.send("word " * 1000).status_code == 200
    assert [post.split()[0] for post in service.read] == ["stuck", "word"]


def test_the_rest_of_a_request_is_dropped_when_its_client_goes(service):
    with sent(service.address, {"texts": [LONG, "gone " * 10_000]}):
        assert service.entered.wait(60)
    assert eventually(lambda: 'status="499"' in service.counts())
    service.released.set()
    assert service.send("word " * 10_000).status_code == 200
    assert [post.split()[0] for post in service.read] == ["stuck", "word"]


def test_the_rest_of_a_batch_is_dropped_when_its_client_goes(service, monkeypatch):
    dropped, drop = [], scorer.Scorer._cancel_abandoned_batches
    monkeypatch.setattr(
        scorer.Scorer, "_cancel_abandoned_batches", lambda *x: dropped.append(drop(*x))
    )
    part = f"--b\n\nPOST /v1alpha1/comments:analyze\n\n{json.dumps(comment('stuck'))}\n"
    with sent(service.address, part * 100 + "--b--", "/batch", "multipart/mixed; boundary=b"):
        assert service.entered.wait(60)
    assert eventually(lambda: len(dropped) == 8)
    service.released.set()
    assert service.send("word").status_code == 200
    assert service.read.count("stuck") <= 8


def endless_checkpoint(folder):
    """The keyword model, but that its network never finishes a post of over 1,000 tokens."""
    model = onnx.load(moderation_checkpoint(folder) / "model.onnx")
    value = helper.make_tensor_value_info
    go_on, total = (value("go", TensorProto.BOOL, []), value("total", TensorProto.FLOAT, []))
    body = helper.make_graph(
        [
            helper.make_node("Identity", ["go"], ["again"]),
            helper.make_node("Neg", ["total"], ["next"]),
        ],
        "spin",
        [value("turn", TensorProto.INT64, []), go_on, total],
        [value("again", TensorProto.BOOL, []), value("next", TensorProto.FLOAT, [])],
    )
    next(node for node in model.graph.node if "level_logits" in node.output).output[0] = "plain"
    constants = {"most": np.array(1000), "nought": np.array(0, np.float32)}
    model.graph.initializer.extend(numpy_helper.from_array(x, k) for k, x in constants.items())
    model.graph.node.extend(
        [
            helper.make_node("Size", ["input_ids"], ["size"]),
            helper.make_node("Greater", ["size", "most"], ["is_long"]),
            helper.make_node("Loop", ["", "is_long", "nought"], ["spun"], body=body),
            helper.make_node("Add", ["plain", "spun"], ["level_logits"]),
        ]
    )
    onnx.save(model, folder / "model.onnx")
    return folder


def test_the_network_stops_in_the_middle_of_a_post_whose_client_has_gone(tmp_path, capfd):
    classifier, entered = Classifier(endless_checkpoint(tmp_path)), Event()
    predict = classifier.predict
    classifier.predict = lambda texts, spans: entered.set() or predict(texts)
    with served(create_app(classifier)) as address:
        with sent(address, {"texts": LONG}):
            assert entered.wait(60)
        as_long = httpx.post(f"{address}/v1/predict", json={"texts": "a" * 50_000}, timeout=60)
        assert as_long.status_code == 200
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("path", forums.ANALYZE_PATHS)
def test_a_forum_holds_what_is_not_read_in_time(service, monkeypatch, path):
    assert f'olid_timeouts_total{{route="{path}"}} 0.0' in service.counts()
    versioned = {"requestedAttributes": {"TOXICITY@6": {}}}
    late = service.client.post(path, json=comment("stuck") | versioned).json()
    monkeypatch.setattr(gate, "MAX_REQUESTS", 0)
    refused = service.client.post(path, json=comment("fine")).json()
    for answer, name, cause in ((late, "TOXICITY@6", "in time"), (refused, "TOXICITY", "Too many")):
        assert answer["attributeScores"][name]["summaryScore"]["value"] == UNREAD
        assert cause in answer["unread"]
    counts = service.counts()
    assert f'olid_timeouts_total{{route="{path}"}} 1.0' in counts
    for rule in ("timeout", "overload"):
        assert f'olid_actions_total{{action="review",route="{path}",rule="{rule}"}} 1.0' in counts


def test_a_connection_stays_open_between_requests(service, monkeypatch):
    assert server_config(service.app, log_config=None).timeout_keep_alive > 60  # Discourse's reuse
    monkeypatch.setattr(connections, "CLIENT_TIMEOUT", 0.5)
    with closing(HTTPConnection(service.address.removeprefix("http://"), timeout=60)) as forum:
        # The second body is refused before it has all come.
        for text in ("fine", "a" * 2**21, "fine"):
            forum.request("POST", forums.DISCOURSE_ANALYZE, json.dumps(comment(text)))
            assert b"TOXICITY" in forum.getresponse().read()
            with connect(service.address) as silent:
                assert silent.recv(1) == b""


HEAD = b"POST /v1/predict HTTP/1.1\r\nHost: a\r\nContent-Length: 100000\r\n"


@pytest.mark.parametrize(
    "start", [b"", HEAD, HEAD + b"\r\n{", b"GET /health HTTP/1.1\r\nHost: a\r\n\r\nG"]
)
def test_idle_and_slow_connections_time_out_and_are_counted(service, monkeypatch, start, caplog):
    monkeypatch.setattr(connections, "CLIENT_TIMEOUT", 0.2)
    with connect(service.address) as connection:
        connection.sendall(start)

        def is_cut_off():
            try:
                connection.sendall(b"a")
            except ConnectionError:
                return True

        # Bytes that trickle in do not earn more time.
        assert eventually(is_cut_off) if start else connection.recv(1) == b""
    monkeypatch.undo()
    assert "olid_dropped_connections_total 1.0" in service.counts()
    assert "Traceback" not in caplog.text


def test_a_client_that_takes_no_answers_is_cut_off(service, monkeypatch):
    with connect(service.address) as deaf:
        monkeypatch.setattr(connections, "CLIENT_TIMEOUT", 0.5)
        # Far more answers than the system's buffers hold.
        deaf.sendall(b"GET /openapi.json HTTP/1.1\r\nHost: a\r\n\r\n" * 4000)
        metrics = service.app.user_middleware[1].kwargs["metrics"]
        assert eventually(lambda: b"olid_dropped_connections_total 1.0" in metrics.text())
    assert b'route="other",status="200"} 4000' not in metrics.text()


def test_a_client_that_waits_for_the_model_is_not_timed_out(service, monkeypatch):
    monkeypatch.setattr(connections, "CLIENT_TIMEOUT", 0.5)
    with sent(service.address, {"texts": LONG}) as patient:
        assert service.entered.wait(60)
        with connect(service.address) as idle:
            assert idle.recv(1) == b""
        service.released.set()
        assert patient.recv(100).startswith(b"HTTP/1.1 200")


def test_silent_connections_keep_nobody_out(service, monkeypatch):
    monkeypatch.setattr(gate, "MAX_REQUESTS", 4)
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 8)
    monkeypatch.setattr(connections, "CLIENT_TIMEOUT", 600)
    with ExitStack() as stack:
        silent = [stack.enter_context(connect(service.address)) for _ in range(12)]
        assert service.send("idiot").status_code == 200
        assert silent[0].recv(1) == b""


def test_connections_that_are_kept_alive_keep_nobody_out(service, monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 4)
    with ExitStack() as stack:
        for _ in range(8):
            connection = stack.enter_context(sent(service.address, {"texts": "fine"}))
            assert connection.recv(100).startswith(b"HTTP/1.1 200")


def test_too_many_open_requests_are_refused_and_counted(service, monkeypatch):
    monkeypatch.setattr(gate, "MAX_REQUESTS", 1)
    service.pool.submit(service.send, LONG)
    assert service.entered.wait(60)
    refused = service.send("idiot")
    assert (refused.status_code, "Too many" in refused.json()["error"]) == (503, True)
    assert service.client.get("/health").status_code == 200
    assert 'route="/v1/predict",status="503"} 1.0' in service.counts()


def test_large_bodies_share_a_budget_that_small_ones_do_not_need(service, monkeypatch):
    monkeypatch.setattr(gate, "MAX_HELD_BYTES", 150_000)
    padded = json.dumps({"texts": "fine"}).encode() + b" " * 100_000
    waiting = service.pool.submit(service.send, "stuck " + "word " * 19_000)
    assert service.entered.wait(60)
    for options in ({"content": padded}, {"content": gzip.compress(padded), "headers": GZIP}):
        assert service.client.post("/v1/predict", **options).status_code == 429
    assert service.send(["fine " * 10] * 10).status_code == 200
    service.released.set()
    waiting.result()
    assert service.client.post("/v1/predict", content=padded).status_code == 200


BODY = b'{"texts": "idiot"}'


@pytest.mark.parametrize("size", [len(BODY), 2**16, 2**17, 2**20])
def test_a_gzipped_body_is_read(service, size):
    packed = gzip.compress(BODY.ljust(size))
    for content in (packed, iter([packed[:5], packed[5:-3], packed[-3:]])):
        answer = service.client.post("/v1/predict", content=content, headers=GZIP).json()
        assert answer["predictions"][0]["subtask_a"] == "OFF"


@pytest.mark.parametrize(
    ("content", "encoding", "status", "cause"),
    [
        (gzip.compress(b" " * 2**24), "gzip", 413, "1,048,576 bytes"),
        (gzip.compress(BODY)[:-4], "gzip", 400, "cut short"),
        (gzip.compress(BODY) * 2, "gzip", 400, "after its end"),
        (BODY, "gzip", 400, "not gzip"),
        (BODY, "br", 415, "must be gzip"),
    ],
    ids=["bomb", "cut", "two", "plain", "brotli"],
)
def test_a_bad_compressed_body_is_named(service, content, encoding, status, cause):
    headers = {"Content-Encoding": encoding}
    response = service.client.post("/v1/predict", content=content, headers=headers)
    assert (response.status_code, cause in response.json()["error"]) == (status, True)
