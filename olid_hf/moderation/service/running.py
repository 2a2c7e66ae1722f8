"""Starts uvicorn, with one worker or several."""

import json
import os
import signal
from functools import partial
from tempfile import TemporaryDirectory

import uvicorn
from fastapi import FastAPI

from olid_hf.inference.classifier import Classifier
from olid_hf.moderation.service.app import create_app
from olid_hf.moderation.web import listen

KEY_VARIABLE = "OLID_API_KEY"
# A worker is a new process, which learns its model and policy from this variable.
_WORKER_VARIABLE = "OLID_WORKER_SETTINGS"


def run(model: str, policy: str | None, host: str, port: int, workers: int) -> None:
    # Whatever is wrong with these is said once and plainly, before any worker starts.
    classifier = Classifier(model, policy)
    with listen(host, port) as trial:
        port = trial.getsockname()[1]
    start = partial(
        uvicorn.run,
        host=host,
        port=port,
        access_log=False,  # Perspective's clients put the key in the address
        ws="none",
        limit_concurrency=512,
        timeout_graceful_shutdown=30,
        timeout_worker_healthcheck=60,
    )
    # Uvicorn finishes open requests and then raises the signal again. This makes that a clean exit.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if workers == 1:
        start(create_app(classifier, os.environ.get(KEY_VARIABLE)), workers=1)
        return
    del classifier
    with TemporaryDirectory(prefix="olid-hf-metrics-") as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        os.environ[_WORKER_VARIABLE] = json.dumps([model, policy])
        start(f"{__name__}:{worker_app.__name__}", factory=True, workers=workers)


def worker_app() -> FastAPI:
    classifier = Classifier(*json.loads(os.environ[_WORKER_VARIABLE]))
    return create_app(classifier, os.environ.get(KEY_VARIABLE))
