import hashlib
from http.server import BaseHTTPRequestHandler

import pytest
from huggingface_hub import constants
from loopback import serve

from olid_hf import OlidError
from olid_hf.data.downloads import fetch

CONTENT = b"one\ttwo\n" * 1000
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", tmp_path)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    return tmp_path


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        status, body, length = 200, CONTENT, len(CONTENT)
        requests = []

        def do_GET(self):
            self.requests.append(self.headers)
            self.send_response(self.status)
            self.send_header("Content-Length", str(self.length))
            self.end_headers()
            self.wfile.write(self.body)

    with serve(Handler) as address:
        Handler.url = f"{address}/table.tsv"
        yield Handler


def test_a_file_is_downloaded_once_and_then_works_offline(server, monkeypatch):
    path = fetch(server.url, SHA256)
    assert (path.name, path.read_bytes()) == ("table.tsv", CONTENT)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert fetch(server.url, SHA256) == path
    assert len(server.requests) == 1


def test_the_hub_token_is_not_sent(server, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "made-up")
    fetch(server.url, SHA256)
    assert "Authorization" not in server.requests[0]


def test_a_damaged_cache_is_replaced(server):
    fetch(server.url, SHA256).write_bytes(CONTENT[:10])
    assert fetch(server.url, SHA256).read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"body": CONTENT.upper()}, "table.tsv arrived cut or altered"),
        ({"body": CONTENT[:100], "length": 100}, "table.tsv arrived cut or altered"),
        ({"body": CONTENT[:100]}, "Could not download table.tsv"),
        ({"status": 404}, "Could not download table.tsv .* answered 404"),
    ],
    ids=["altered", "cut", "hung up", "gone"],
)
def test_a_bad_download_is_named_and_leaves_nothing(server, cache, monkeypatch, fault, message):
    with monkeypatch.context() as patch:
        for name, value in fault.items():
            patch.setattr(server, name, value)
        with pytest.raises(OlidError, match=f"{message}.* Ask a friend"):
            fetch(server.url, SHA256, "Ask a friend.")
    assert not [path for path in cache.rglob("*") if path.is_file()]
    assert fetch(server.url, SHA256).read_bytes() == CONTENT


def test_offline_mode_is_honoured(server, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(OlidError, match=r"table\.tsv .*HF_HUB_OFFLINE"):
        fetch(server.url, SHA256)
    assert not server.requests
