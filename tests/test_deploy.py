"""The files in deploy/. nginx runs for real, on loopback; the others' commands are checked."""

import json
import re
import shlex
import shutil
import socket
import ssl
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httplib2
import httpx
import pytest
from googleapiclient import discovery
from keyword_model import moderation_checkpoint
from serving import KEY, eventually, served
from typer.main import get_command

from olid_hf import Classifier
from olid_hf.cli.app import app
from olid_hf.server import forums
from olid_hf.server.app import create_app
from olid_hf.server.perspective import UNREAD, USUAL_ATTRIBUTES
from olid_hf.server.web import listen

DEPLOY = Path(__file__).parents[1] / "deploy"
NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
COMMENT = {"comment": {"text": "private idiot"}, "requestedAttributes": {"TOXICITY": {}}}

needs_nginx = pytest.mark.skipif(
    not (NGINX and shutil.which("openssl")), reason="nginx or openssl is not installed"
)


@contextmanager
def nginx(folder, upstream):
    """Yield the site's address and a client of it. Only its addresses and paths are changed."""
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1"
    files = "-addext subjectAltName=IP:127.0.0.1 -keyout privkey.pem -out fullchain.pem"
    command = ["openssl", *request.split(), *files.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    with listen("127.0.0.1", 0) as trial:
        port = trial.getsockname()[1]
    site = (DEPLOY / "nginx.conf").read_text()
    for old, new in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "127.0.0.1:8000": upstream.removeprefix("http://"),
        "/etc/ssl/olid-hf": str(folder),
        "/var/log/nginx": str(folder),
    }.items():
        assert old in site
        site = site.replace(old, new)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    main = f"daemon off; master_process off; pid {folder}/pid; events {{}}"
    (folder / "nginx.conf").write_text(f"{main} http {{ {paths}\n{site} }}")

    def is_listening():
        assert server.poll() is None, (folder / "error.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    options = ["-p", folder, "-c", folder / "nginx.conf", "-e", folder / "error.log"]
    address = f"https://127.0.0.1:{port}"
    trust = ssl.create_default_context(cafile=folder / "fullchain.pem")
    with (
        subprocess.Popen([NGINX, *options]) as server,
        httpx.Client(base_url=address, verify=trust, params={"key": KEY}, timeout=60) as client,
    ):
        try:
            assert eventually(is_listening)
            yield address, client
        finally:
            server.terminate()


def logs(folder):
    return "".join(path.read_text() for path in folder.glob("*.log"))


@needs_nginx
def test_googles_client_works_through_nginx_and_no_key_is_logged(tmp_path):
    service = create_app(Classifier(moderation_checkpoint(tmp_path / "model")), KEY)
    with served(service) as upstream, nginx(tmp_path, upstream) as (address, client):
        assert client.get("/$discovery/rest").json()["rootUrl"] == f"{address}/"
        options = {"developerKey": KEY, "static_discovery": False}
        options["discoveryServiceUrl"] = f"{address}/$discovery/rest?version=v1alpha1"
        options["http"] = httplib2.Http(ca_certs=str(tmp_path / "fullchain.pem"), proxy_info=None)
        with discovery.build("commentanalyzer", "v1alpha1", **options) as google:
            answers = [google.comments().analyze(body=COMMENT).execute()]
            batch = google.new_batch_http_request(lambda _, answer, __: answers.append(answer))
            batch.add(google.comments().analyze(body=COMMENT))
            batch.execute()
        assert answers[0] == answers[1]
        assert answers[0]["attributeScores"]["TOXICITY"]["summaryScore"]["value"] > 0.9

        refused = client.post("/v1/predict", json={"texts": "a" * 2**20})
        assert (refused.status_code, "1,048,576" in refused.json()["error"]) == (413, True)
        assert client.get("/metrics").status_code == 404
    assert '"POST /v1alpha1/comments:analyze" 200' in logs(tmp_path)
    assert KEY not in logs(tmp_path)
    assert "private" not in logs(tmp_path)


@needs_nginx
@pytest.mark.parametrize("path", forums.ANALYZE_PATHS)
def test_while_the_service_is_down_a_forum_gets_no_calm_score(tmp_path, path):
    with socket.socket() as unanswering:
        unanswering.bind(("127.0.0.1", 0))
        with nginx(tmp_path, f"127.0.0.1:{unanswering.getsockname()[1]}") as (_, client):
            assert client.post("/v1/predict", json={"texts": "a"}).status_code == 502
            scores = client.post(path, json=COMMENT).raise_for_status().json()["attributeScores"]
    found = {name: score["summaryScore"]["value"] for name, score in scores.items()}
    assert found == dict.fromkeys(USUAL_ATTRIBUTES, UNREAD)
    assert KEY not in logs(tmp_path)


def options_of(command):
    assert (Path(command[0]).name, command[1]) == ("olid-hf", "serve")
    return get_command(app).commands["serve"].make_context("serve", command[2:]).params


def test_the_image_starts_the_service_on_every_address():
    lines = re.findall(r"^(?:ENTRYPOINT|CMD) (.*)", (DEPLOY / "Dockerfile").read_text(), re.M)
    options = options_of([word for line in lines for word in json.loads(line)])
    assert (options["host"], options["port"], options["policy"]) == ("0.0.0.0", 8000, "standard")


def test_the_unit_starts_the_service_where_nginx_looks_for_it():
    [line] = re.findall(r"^ExecStart=(.*)", (DEPLOY / "olid-hf.service").read_text(), re.M)
    options = options_of(shlex.split(line))
    assert f"server {options['host']}:{options['port']} " in (DEPLOY / "nginx.conf").read_text()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_unit(tmp_path):
    unit = (DEPLOY / "olid-hf.service").read_text()
    for program in ("/opt/olid-hf/bin/olid-hf", "/bin/kill"):
        unit = unit.replace(program, shutil.which("true"))
    (tmp_path / "olid-hf.service").write_text(unit)
    command = ["systemd-analyze", "verify", tmp_path / "olid-hf.service"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, "olid-hf" in result.stderr) == (0, False), result.stderr
