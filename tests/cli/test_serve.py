import os
from http.client import HTTPConnection

import httpx
import psutil
import pytest
from keyword_model import moderation_checkpoint
from serving import KEY, running, wait_until_healthy

from olid_hf import OlidError
from olid_hf.cli.serve import serve
from olid_hf.moderation.web import listen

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
        assert 'olid_actions_total{action="remove"} 6.0' in counts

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


def test_a_port_that_is_taken_is_named():
    with listen("127.0.0.1", 0) as taken, pytest.raises(OlidError, match=r"in use.*--port"):
        serve(port=taken.getsockname()[1])


def test_an_empty_key_does_not_open_the_service(monkeypatch):
    monkeypatch.setenv("OLID_API_KEY", "")
    with pytest.raises(OlidError, match="OLID_API_KEY"):
        serve()
