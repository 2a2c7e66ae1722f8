"""Starts uvicorn, with one worker or several."""

import json
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn
from fastapi import FastAPI
from uvicorn.supervisors import Multiprocess

from olid_hf.inference.classifier import Classifier
from olid_hf.inference.policy import Policy
from olid_hf.moderation.service.app import create_app
from olid_hf.moderation.service.connections import ImpatientProtocol
from olid_hf.moderation.service.reloading import Follower, publish, reload_policy
from olid_hf.moderation.web import listen

KEY_VARIABLE = "OLID_API_KEY"
# A worker is a new process, which learns its settings from this variable.
_WORKER_VARIABLE = "OLID_WORKER_SETTINGS"

server_config = partial(
    uvicorn.Config,
    http=ImpatientProtocol,
    ws="none",
    access_log=False,  # Perspective's clients put the key in the address
    timeout_graceful_shutdown=30,
    timeout_worker_healthcheck=60,
)


def run(
    model: str, policy: str | None, host: str, port: int, workers: int, origins: Sequence[str]
) -> None:
    _on_hangup(lambda: None)
    # Otherwise all lanes share the tokenizer's threads, and long posts can take every one.
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    # Whatever is wrong with these is said once and plainly, before any worker starts.
    classifier = Classifier(model, policy)
    with listen(host, port) as trial:
        port = trial.getsockname()[1]
    configure = partial(server_config, host=host, port=port, workers=workers)
    # Uvicorn finishes open requests and then raises the signal again. This makes that a clean exit.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if workers == 1:
        return _run_alone(classifier, policy, origins, configure)

    with TemporaryDirectory(prefix="olid-hf-") as folder:
        # Workers read this copy and not the operator's file, which may change at any time.
        shared = Path(folder, "policy.toml")
        if classifier.policy:
            publish(classifier.policy, shared)
        del classifier

        def share(new: Policy) -> None:
            publish(Classifier(model, new).policy or new, shared)

        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        os.environ[_WORKER_VARIABLE] = json.dumps([model, policy and str(shared), origins])
        config = configure(f"{__name__}:{worker_app.__name__}", factory=True)
        _Supervisor(config, partial(reload_policy, policy, share)).run()


def _run_alone(
    classifier: Classifier,
    policy: str | None,
    origins: Sequence[str],
    configure: Callable[[FastAPI], uvicorn.Config],
) -> None:
    def adopt(new: Policy) -> None:
        nonlocal classifier
        classifier = classifier.with_policy(new)

    app = create_app(lambda: classifier, os.environ.get(KEY_VARIABLE), origins)
    server = uvicorn.Server(configure(app))
    _on_hangup(partial(reload_policy, policy, adopt))
    with suppress(KeyboardInterrupt):
        server.run()
    if not server.started:
        sys.exit(1)


class _Supervisor(Multiprocess):
    """Uvicorn's own answer to SIGHUP restarts workers in turn, so that for a while they differ."""

    def __init__(self, config: uvicorn.Config, on_hangup: Callable[[], None]) -> None:
        super().__init__(config, sockets=[config.bind_socket()])
        self._on_hangup = on_hangup

    def handle_hup(self) -> None:
        self._on_hangup()


def worker_app() -> FastAPI:
    _on_hangup(lambda: None)  # The signal may be sent to the whole group.
    model, shared, origins = json.loads(os.environ[_WORKER_VARIABLE])
    classifier = Follower(Classifier(model), Path(shared)) if shared else Classifier(model)
    return create_app(classifier, os.environ.get(KEY_VARIABLE), origins)


def _on_hangup(act: Callable[[], None]) -> None:
    if sys.platform != "win32":
        signal.signal(signal.SIGHUP, lambda *_: act())
