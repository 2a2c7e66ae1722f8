import os
import signal
from http.client import HTTPConnection

import httpx
import psutil
import pytest
from keyword_model import moderation_checkpoint
from serving import KEY, running, wait_until_healthy

from olid_hf import OlidError
from olid_hf.cli.serve import _origin, serve
from olid_hf.server.forums import CORAL_TIMEOUT
from olid_hf.server.web import listen

BODY = b'{"texts": "private idiot"}'


@pytest.mark.parametrize("workers", [1, 2])
def test_from_start_to_sigterm(workers, tmp_path):
    model, scratch = moderation_checkpoint(tmp_path / "model"), tmp_path / "scratch"
    scratch.mkdir()
    (tmp_path / "policy.toml").write_text("[offensive]\nremove = 0.9")
    options = ["--model", model, "--policy", tmp_path / "policy.toml", "--workers", workers]
    environment = os.environ | {"OLID_API_KEY": KEY, "TMPDIR": str(scratch)}
    with running("serve", *options, "--port", 0, environment=environment) as (server, address):
        wait_until_healthy(address)
        assert {s.laddr.ip for s in psutil.Process(server.pid).net_connections()} == {"127.0.0.1"}
        with httpx.Client(base_url=address, headers={"Connection": "close"}, timeout=60) as client:
            assert client.post("/v1/predict", content=BODY).status_code == 401
            for _ in range(6):
                client.post("/v1/predict", content=BODY, params={"key": KEY})
            client.get("/private", params={"key": KEY})
            counts = client.get("/metrics", params={"key": KEY}).text
        assert (
            'olid_actions_total{action="remove",route="/v1/predict",rule="offensive"} 6.0' in counts
        )

        # The server says "continue" once the request is open, and it is stopped before the body.
        unfinished = HTTPConnection(address.removeprefix("http://"), timeout=60)
        headers = {"Content-Length": str(len(BODY)), "Expect": "100-continue"}
        unfinished.request("POST", f"/v1/predict?key={KEY}", headers=headers)
        assert b"100 Continue" in unfinished.sock.recv(100)
        server.terminate()
        log = ""
        while "Waiting for connections" not in log and server.poll() is None:
            log += server.stdout.readline()
        unfinished.send(BODY)
        assert b'"action":"remove"' in unfinished.getresponse().read()
        log += server.stdout.read()
        assert server.wait() == 0
    assert not [word for word in ("private", KEY, "Traceback") if word in log + counts]
    assert not list(scratch.glob("olid-hf-*"))


def log_until(server, words):
    return next(line for line in server.stdout if words in line)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGHUP")
@pytest.mark.parametrize("workers", [1, 2])
def test_sighup_reloads_the_policy_in_every_worker_or_in_none(workers, tmp_path):
    model, policy = moderation_checkpoint(tmp_path / "model"), tmp_path / "policy.toml"
    policy.write_text('block = ["gold"]')
    options = ["--model", model, "--policy", policy, "--workers", workers, "--port", 0]
    with running("serve", *options, "--allow-origin", "https://a.example") as (server, address):

        def processes():
            children = psutil.Process(server.pid).children()
            return [child for child in children if "spawn_main" in " ".join(child.cmdline())]

        def removed():
            words = ["gold", "silver", "bronze"]
            options = {"json": {"texts": words}, "headers": {"Origin": "https://a.example"}}
            response = httpx.post(f"{address}/v1/predict", **options, timeout=60)
            assert response.headers["access-control-allow-origin"] == "https://a.example"
            answers = zip(words, response.json()["predictions"], strict=True)
            return [word for word, answer in answers if answer["action"] == "remove"]

        def removed_by_each_worker():
            if workers == 1:
                return [removed()]
            answers = []
            for other in processes():
                # While one of two is stopped, the other must answer.
                other.suspend()
                try:
                    answers.append(removed())
                finally:
                    other.resume()
            return answers

        for _ in range(workers if workers > 1 else 0):
            log_until(server, "startup complete")
        wait_until_healthy(address)
        policy.write_text('block = ["silver"]')
        assert removed_by_each_worker() == [["gold"]] * workers
        server.send_signal(signal.SIGHUP)
        log_until(server, "Reloaded the policy")
        assert removed_by_each_worker() == [["silver"]] * workers

        for broken, cause in (("block = [", "TOML"), ("[categories.spam]\nreview = 0.5", "spam")):
            policy.write_text(broken)
            server.send_signal(signal.SIGHUP)
            assert cause in log_until(server, "The old policy stays in force")
            assert removed_by_each_worker() == [["silver"]] * workers

        if workers > 1:
            policy.write_text('block = ["bronze"]')
            processes()[0].kill()
            log_until(server, "startup complete")
            assert removed_by_each_worker() == [["silver"]] * workers


def test_an_origin_is_taken_as_a_browser_sends_it():
    assert _origin("https://Forum.example:443/") == "https://forum.example"
    assert _origin("http://localhost:3000") == "http://localhost:3000"
    for site in ("forum.example", "https://forum.example/latest"):
        with pytest.raises(OlidError, match="--allow-origin takes a scheme"):
            serve(allow_origin=[site])


def test_a_port_that_is_taken_is_named():
    with listen("127.0.0.1", 0) as taken, pytest.raises(OlidError, match=r"in use.*--port"):
        serve(port=taken.getsockname()[1])


def test_an_empty_key_does_not_open_the_service(monkeypatch):
    monkeypatch.setenv("OLID_API_KEY", "")
    with pytest.raises(OlidError, match="OLID_API_KEY"):
        serve()


def test_corals_timeout_is_given_in_its_own_milliseconds(monkeypatch):
    timeouts = []
    monkeypatch.setattr(
        "olid_hf.server.app.run_service",
        lambda *_, **options: timeouts.append(options["coral_timeout"]),
    )
    serve()
    serve(coral_timeout=5000)
    assert timeouts == [CORAL_TIMEOUT, 5]
