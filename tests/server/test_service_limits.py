"""Clients that are large, many, slow or gone, and what the others get meanwhile."""

import asyncio
import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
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
from olid_hf.server import connections, gate, perspective, scorer
from olid_hf.server.app import create_app
from olid_hf.server.perspective import UNREAD

GZIP = {"Content-Encoding": "gzip"}
LONG = "stuck " + "word " * 10_000


@pytest.fixture
def service(tmp_path):
    """Its model is stuck on any post that starts with "stuck", until it is `released`."""
    classifier = Classifier(moderation_checkpoint(tmp_path))
    own = SimpleNamespace(entered=Event(), released=Event(), read=[])
    predict = classifier.predict

    def predict_when_released(texts):
        own.read += texts
        if texts[0].startswith("stuck"):
            own.entered.set()
            assert own.released.wait(60)
        return predict(texts)

    classifier.predict = predict_when_released
    own.app = create_app(classifier)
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
        (LONG, ["idiot", "a long comment, " * 1280]),
        ("stuck " + "⒇" * 3000, ["idiot", "a long comment, " * 1280]),
        ("stuck " + "⒇" * 500, ["idiot", "word " * 10_000]),
    ],
    ids=["long", "many tokens", "few characters"],
)
def test_a_post_holds_up_none_of_another_size(service, stuck, others):
    waiting = service.pool.submit(service.send, stuck)
    assert service.entered.wait(60)
    assert [service.send(post).status_code for post in others] == [200, 200]
    assert not waiting.done()
    service.released.set()
    assert waiting.result().status_code == 200


def test_requests_in_one_lane_take_turns_in_bounded_batches(tmp_path):
    classifier, batches = Classifier(moderation_checkpoint(tmp_path)), []
    predict = classifier.predict
    classifier.predict = lambda texts: batches.append(texts) or predict(texts)

    async def together():
        own = scorer.Scorer(lambda: classifier)
        await asyncio.gather(own.score(["a"] * 1000), own.score([LONG]))

    asyncio.run(together())
    assert batches[1] == [LONG]
    assert max(map(len, batches)) < 100


def test_overload_is_refused_until_there_is_room(service):
    service.pool.submit(service.send, ["stuck " + "." * 90_000] * 10)
    assert service.entered.wait(60)
    refused = service.send(["." * 90_000] * 2)
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
    service.released.set()
    assert eventually(lambda: service.send(["a" * 90_000] * 10).status_code == 200)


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
    dropped, drop = [], scorer._Lane._drop
    monkeypatch.setattr(scorer._Lane, "_drop", lambda *x: dropped.append(drop(*x)))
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
    classifier.predict = lambda texts: entered.set() or predict(texts)
    with served(create_app(classifier)) as address:
        with sent(address, {"texts": LONG}):
            assert entered.wait(60)
        same_lane = httpx.post(f"{address}/v1/predict", json={"texts": "a" * 50_000}, timeout=60)
        assert same_lane.status_code == 200
    assert capfd.readouterr().err == ""


def test_discourse_gets_a_flagging_score_for_what_is_not_scored_in_time(service, monkeypatch):
    monkeypatch.setattr(perspective, "DEADLINE_SECONDS", 0.05)
    late = service.client.post(perspective.DISCOURSE_ANALYZE, json=comment("stuck")).json()
    monkeypatch.setattr(gate, "MAX_REQUESTS", 0)
    refused = service.client.post(perspective.DISCOURSE_ANALYZE, json=comment("fine")).json()
    for answer, cause in ((late, "in time"), (refused, "Too many")):
        assert answer["attributeScores"]["TOXICITY"]["summaryScore"]["value"] == UNREAD
        assert cause in answer["unread"]


HEAD = b"POST /v1/predict HTTP/1.1\r\nHost: a\r\nContent-Length: 100000\r\n"


@pytest.mark.parametrize(
    "start", [b"", HEAD, HEAD + b"\r\n{", b"GET /health HTTP/1.1\r\nHost: a\r\n\r\nG"]
)
def test_idle_and_slow_connections_time_out_and_are_counted(service, monkeypatch, start, caplog):
    monkeypatch.setattr(connections, "PATIENCE_SECONDS", 0.2)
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
        monkeypatch.setattr(connections, "PATIENCE_SECONDS", 0.5)
        # Far more answers than the system's buffers hold.
        deaf.sendall(b"GET /openapi.json HTTP/1.1\r\nHost: a\r\n\r\n" * 4000)
        metrics = service.app.user_middleware[1].kwargs["metrics"]
        assert eventually(lambda: b"olid_dropped_connections_total 1.0" in metrics.text())
    assert b'route="other",status="200"} 4000' not in metrics.text()


def test_a_client_that_waits_for_the_model_is_not_timed_out(service, monkeypatch):
    monkeypatch.setattr(connections, "PATIENCE_SECONDS", 0.5)
    with sent(service.address, {"texts": LONG}) as patient:
        assert service.entered.wait(60)
        with connect(service.address) as idle:
            assert idle.recv(1) == b""
        service.released.set()
        assert patient.recv(100).startswith(b"HTTP/1.1 200")


def test_silent_connections_keep_nobody_out(service, monkeypatch):
    monkeypatch.setattr(gate, "MAX_REQUESTS", 4)
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 8)
    monkeypatch.setattr(connections, "PATIENCE_SECONDS", 600)
    with ExitStack() as stack:
        silent = [stack.enter_context(connect(service.address)) for _ in range(12)]
        assert service.send("idiot").status_code == 200
        assert silent[0].recv(1) == b""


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
