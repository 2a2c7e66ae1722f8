"""As much of the Hugging Face Hub as the real client needs to push and to load."""

import base64
import hashlib
import json
import os
import re
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote, urlsplit

import pytest
from huggingface_hub import constants, get_session
from loopback import serve

TOKEN = "made-up-token"

_REPO = r"(?P<repo>[^/]+/[^/]+)"
_API = rf"/api/(?P<kind>model|dataset)s/{_REPO}"
_SITE = rf"/(?:(?P<kind>dataset)s/)?{_REPO}"
_ROUTES = [
    ("POST", "/api/repos/create", "create"),
    ("POST", "/api/validate-yaml", "validate"),
    ("POST", rf"{_API}/preupload/.+", "preupload"),
    ("POST", rf"{_API}/commit/.+", "commit"),
    ("POST", rf"{_API}/paths-info/.+", "paths_info"),
    ("POST", rf"{_SITE}\.git/info/lfs/objects/batch", "lfs_batch"),
    ("PUT", "/lfs/(?P<oid>.+)", "lfs_upload"),
    ("GET", rf"{_API}(?:/revision/.+)?", "info"),
    ("GET", rf"{_API}/tree/[^/]+/?(?P<folder>.*)", "tree"),
    ("GET", rf"{_SITE}/resolve/[^/]+/(?P<name>.+)", "resolve"),
]


@dataclass
class Repo:
    name: str
    private: bool
    files: dict[str, bytes] = field(default_factory=dict)
    commits: int = 0

    @property
    def sha(self):
        return hashlib.sha1(repr((self.name, self.commits, self.files)).encode()).hexdigest()


@dataclass
class Hub:
    """`faults` maps a route's name to the status that it answers, to "hang up" or "outage page"."""

    user: str
    url: str = ""
    repos: dict[tuple[str, str], Repo] = field(default_factory=dict)
    blobs: dict[str, bytes] = field(default_factory=dict)
    faults: dict[str, int | str] = field(default_factory=dict)
    requests: int = 0

    def environment(self, home):
        """For a process that knows this Hub only, and keeps its caches in `home`."""
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
        return inherited | {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(home),
            "HF_TOKEN": TOKEN,
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_DISABLE_PROGRESS_BARS": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
        }


@contextmanager
def stand_in_hub(home, user="someone"):
    """Start a Hub, and point this process's client at it, with its cache and token in `home`."""
    hub = Hub(user)
    handler = type("Handler", (_Handler,), {"hub": hub})
    with serve(handler) as hub.url, pytest.MonkeyPatch.context() as patch:
        settings = {
            "ENDPOINT": hub.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": hub.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(home / "hub"),
            "HF_TOKEN_PATH": str(home / "token"),
            "HF_HUB_DISABLE_XET": True,
            "HF_HUB_OFFLINE": False,
        }
        for name, value in settings.items():
            patch.setattr(constants, name, value)
        patch.setenv("HF_TOKEN", TOKEN)
        patch.setattr("transformers.utils.hub._hf_api", None)
        # Should any part of the client have kept the real address, the test fails instead.
        send = type(get_session()).send

        def send_here_only(client, request, **options):
            if not str(request.url).startswith(hub.url):
                pytest.fail(f"A request was meant for {request.url}")
            return send(client, request, **options)

        patch.setattr(type(get_session()), "send", send_here_only)
        yield hub


class _Handler(BaseHTTPRequestHandler):
    hub: Hub

    def do_GET(self):
        self.hub.requests += 1
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        method = "GET" if self.command == "HEAD" else self.command
        for route_method, pattern, route in _ROUTES:
            match = re.fullmatch(pattern, unquote(urlsplit(self.path).path))
            if match and method == route_method:
                return self.dispatch(route, match.groupdict())
        return self.send({"error": f"No route for {self.path}"}, 404)

    do_HEAD = do_POST = do_PUT = do_GET

    def dispatch(self, route, arguments):
        fault = self.hub.faults.get(route)
        if fault == "hang up":
            return None
        if fault == "outage page":
            return self.send(b"<html>Back soon</html>", 503, {"Content-Type": "text/html"})
        if fault:
            return self.send({"error": "Not today"}, fault)
        signed_in = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        if self.command == "POST" and route != "paths_info" and not signed_in:
            return self.send({"error": "Invalid credentials"}, 401)
        if "repo" in arguments:
            repo = self.hub.repos.get((arguments.pop("kind") or "model", arguments["repo"]))
            if repo is None or (repo.private and not signed_in):
                return self.send({}, 404, {"X-Error-Code": "RepoNotFound"})
            arguments["repo"] = repo
        return getattr(self, route)(**arguments)

    def send(self, content, status=200, headers=None):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        defaults = {"Content-Length": len(body), "Content-Type": "application/json"}
        for name, value in (defaults | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *args):
        pass

    def create(self):
        request = json.loads(self.body)
        if request["organization"] not in (None, self.hub.user):
            return self.send({"error": "You have no rights in this namespace"}, 403)
        kind, name = request.get("type", "model"), f"{self.hub.user}/{request['name']}"
        status = 409 if (kind, name) in self.hub.repos else 200
        self.hub.repos.setdefault((kind, name), Repo(name, request.get("visibility") == "private"))
        prefix = "datasets/" if kind == "dataset" else ""
        return self.send({"url": f"{self.hub.url}/{prefix}{name}"}, status)

    def validate(self):
        self.send({})

    def preupload(self, repo):
        def plan(path):
            is_large = path.endswith((".safetensors", ".parquet", ".onnx"))
            return {"path": path, "uploadMode": "lfs" if is_large else "regular"}

        files = json.loads(self.body)["files"]
        self.send({"files": [plan(file["path"]) | {"shouldIgnore": False} for file in files]})

    def lfs_batch(self, repo):
        objects = [
            blob | {"actions": {"upload": {"href": f"{self.hub.url}/lfs/{blob['oid']}"}}}
            for blob in json.loads(self.body)["objects"]
        ]
        self.send({"transfer": "basic", "objects": objects})

    def lfs_upload(self, oid):
        self.hub.blobs[oid] = self.body
        self.send({}, 200 if hashlib.sha256(self.body).hexdigest() == oid else 400)

    def commit(self, repo):
        for line in map(json.loads, self.body.splitlines()):
            kind, change = line["key"], line["value"]
            if kind == "file":
                repo.files[change["path"]] = base64.b64decode(change["content"])
            elif kind == "lfsFile":
                repo.files[change["path"]] = self.hub.blobs[change["oid"]]
            elif kind == "deletedFile":
                del repo.files[change["path"]]
        repo.commits += 1
        url = f"{self.hub.url}/{repo.name}/commit/{repo.sha}"
        self.send({"commitUrl": url, "commitOid": repo.sha})

    def info(self, repo):
        siblings = [{"rfilename": name} for name in repo.files]
        self.send({"id": repo.name, "sha": repo.sha, "private": repo.private, "siblings": siblings})

    def tree(self, repo, folder):
        depth = folder.count("/") + 1 if folder else 0
        entries = [
            entry
            for name, entry in _entries(repo).items()
            if name.startswith(f"{folder}/" if folder else "")
            and ("recursive=true" in self.path.lower() or name.count("/") == depth)
        ]
        if folder and not entries:
            return self.send({}, 404, {"X-Error-Code": "EntryNotFound"})
        return self.send(entries)

    def paths_info(self, repo):
        asked = {unquote(pair.partition("=")[2]) for pair in self.body.decode().split("&")}
        self.send([entry for name, entry in _entries(repo).items() if name in asked])

    def resolve(self, repo, name):
        headers = {"X-Repo-Commit": repo.sha}
        if name not in repo.files:
            return self.send({}, 404, headers | {"X-Error-Code": "EntryNotFound"})
        content = repo.files[name]
        headers["ETag"] = f'"{hashlib.sha256(content).hexdigest()}"'
        if span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            start, end = int(span[1]), int(span[2] or len(content) - 1)
            headers["Content-Range"] = f"bytes {start}-{end}/{len(content)}"
            return self.send(content[start : end + 1], 206, headers)
        return self.send(content, 200, headers)


def _entries(repo):
    entries = {}
    for name, content in repo.files.items():
        if folder := name.rpartition("/")[0]:
            entries[folder] = {"type": "directory", "path": folder, "oid": repo.sha}
        oid = hashlib.sha1(content).hexdigest()
        entries[name] = {"type": "file", "path": name, "size": len(content), "oid": oid}
    return entries
