"""`olid-hf serve`: one model behind three HTTP protocols, in one worker or several."""

import json
import os
import signal
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from fastapi import FastAPI, Response
from fastapi.middleware.cors import CORSMiddleware
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from uvicorn.supervisors import Multiprocess

from olid_hf.errors import OlidError
from olid_hf.inference.classifier import Classifier
from olid_hf.inference.policy import Policy
from olid_hf.saving import staged
from olid_hf.server import batch, forums, google_api, perspective
from olid_hf.server.connections import KEEP_ALIVE_SECONDS, TimeoutProtocol
from olid_hf.server.gate import Gate, leave_to_gate
from olid_hf.server.metrics import Metrics
from olid_hf.server.routes import hugging_face_routes, native_routes
from olid_hf.server.scorer import Scorer
from olid_hf.server.web import listen, logger, private_app

_DESCRIPTION = (
    "Finds offensive language. The same server speaks Perspective's protocol at "
    f"`{google_api.ANALYZE}` and Hugging Face's text-classification protocol at `/`."
)


def create_app(
    classifier: Classifier | Callable[[], Classifier],
    key: str | None = None,
    origins: Sequence[str] = (),
    coral_timeout: float = forums.CORAL_TIMEOUT,
) -> FastAPI:
    """The service's routes and middleware.

    Args:
        classifier: A classifier, or a function that returns one with the current policy.
        origins: The sites whose pages a browser may let call the service.
        coral_timeout: The seconds for which Coral waits for an answer.
    """
    scorer = Scorer(classifier if callable(classifier) else lambda: classifier)
    metrics = Metrics()
    analyzer = perspective.Analyzer(scorer, metrics)

    @asynccontextmanager
    async def share_metrics_with_connections(_: FastAPI) -> AsyncIterator[dict[str, Metrics]]:
        yield {"metrics": metrics}

    app = private_app(
        description=_DESCRIPTION,
        exception_handlers={HTTPException: leave_to_gate},
        lifespan=share_metrics_with_connections,
        redirect_slashes=False,  # A redirect would repeat the address, and so the key.
    )
    # The middleware that is added last sees a request first.
    app.add_middleware(Gate, key=key, metrics=metrics)
    app.add_middleware(
        CORSMiddleware,
        allow_origins=origins,
        allow_methods=("GET", "POST"),
        allow_headers=("*",),
        expose_headers=("Retry-After",),
    )

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers once the model is loaded. It needs no key."""
        return {"status": "ok"}

    @app.get("/metrics", include_in_schema=False)
    async def counts() -> Response:
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)

    app.include_router(native_routes(scorer, metrics, needs_key=bool(key)))
    app.include_router(perspective.routes(analyzer))
    app.include_router(batch.routes(analyzer, key))
    app.include_router(forums.routes(analyzer, metrics, coral_timeout))
    app.include_router(hugging_face_routes(scorer, metrics))
    app.openapi()["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    return app


KEY_VARIABLE = "OLID_API_KEY"
# A worker is a new process, which learns its settings from this variable.
_WORKER_VARIABLE = "OLID_WORKER_SETTINGS"

server_config = partial(
    uvicorn.Config,
    http=TimeoutProtocol,
    ws="none",
    access_log=False,  # Perspective's clients put the key in the address
    timeout_keep_alive=KEEP_ALIVE_SECONDS,
    timeout_graceful_shutdown=30,
    timeout_worker_healthcheck=60,
)


def run_service(
    model: str, policy: str | None, host: str, port: int, workers: int, **options: Any
) -> None:
    """Serve until a signal stops it. `options` are those of `create_app`."""
    _on_hangup(lambda: None)
    # Otherwise all batches share the tokenizer's threads, and long posts can take every one.
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    # Try the model, the policy and the port here, so that a fault is not reported by every worker.
    classifier = Classifier(model, policy)
    with listen(host, port) as trial:
        port = trial.getsockname()[1]
    configure = partial(server_config, host=host, port=port, workers=workers)
    # Uvicorn finishes open requests and then raises the signal again. This makes that a clean exit.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if workers == 1:
        return _run_one_worker(classifier, policy, options, configure)

    with TemporaryDirectory(prefix="olid-hf-") as folder:
        # Workers read this copy and not the operator's file, which may change at any time.
        shared = Path(folder, "policy.toml")
        if classifier.policy:
            _share_policy(classifier.policy, shared)
        del classifier

        def share(new: Policy) -> None:
            _share_policy(Classifier(model, new).policy or new, shared)

        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        os.environ[_WORKER_VARIABLE] = json.dumps([model, policy and str(shared), options])
        config = configure(f"{__name__}:{worker_app.__name__}", factory=True)
        _Supervisor(config, partial(reload_policy, policy, share)).run()


def _run_one_worker(
    classifier: Classifier,
    policy: str | None,
    options: dict[str, Any],
    configure: Callable[[FastAPI], uvicorn.Config],
) -> None:
    def adopt(new: Policy) -> None:
        nonlocal classifier
        classifier = classifier.with_policy(new)

    app = create_app(lambda: classifier, os.environ.get(KEY_VARIABLE), **options)
    server = uvicorn.Server(configure(app))
    _on_hangup(partial(reload_policy, policy, adopt))
    with suppress(KeyboardInterrupt):
        server.run()
    if not server.started:
        sys.exit(1)


class _Supervisor(Multiprocess):
    """Reloads the policy on SIGHUP. Uvicorn would restart workers in turn, so they would differ."""

    def __init__(self, config: uvicorn.Config, on_hangup: Callable[[], None]) -> None:
        super().__init__(config, sockets=[config.bind_socket()])
        self._on_hangup = on_hangup

    def handle_hup(self) -> None:
        self._on_hangup()


def worker_app() -> FastAPI:
    _on_hangup(lambda: None)  # The signal may be sent to the whole group.
    model, shared, options = json.loads(os.environ[_WORKER_VARIABLE])
    classifier = PolicyFollower(Classifier(model), Path(shared)) if shared else Classifier(model)
    return create_app(classifier, os.environ.get(KEY_VARIABLE), **options)


def _on_hangup(act: Callable[[], None]) -> None:
    if sys.platform != "win32":
        signal.signal(signal.SIGHUP, lambda *_: act())


def reload_policy(source: str | None, adopt: Callable[[Policy], None]) -> None:
    if source is None:
        return logger.warning("There is no policy to reload. Start the service with --policy.")
    try:
        adopt(Policy.from_file(source))
    except (OlidError, OSError) as error:
        logger.error("The old policy stays in force. %s", error)
    else:
        logger.info("Reloaded the policy %s.", source)


def _share_policy(policy: Policy, shared: Path) -> None:
    with staged(shared) as draft:
        draft.write_text(policy.to_toml(), encoding="utf-8")


class PolicyFollower:
    """Gives a worker's classifier with the policy in the shared file, checked at each call."""

    def __init__(self, classifier: Classifier, shared: Path) -> None:
        self._shared, self._version = shared, _version(shared)
        self._classifier = classifier.with_policy(Policy.from_file(shared))

    def __call__(self) -> Classifier:
        with suppress(FileNotFoundError):  # Some systems clear out old temporary files.
            if (version := _version(self._shared)) != self._version:
                self._classifier = self._classifier.with_policy(Policy.from_file(self._shared))
                self._version = version
        return self._classifier


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns
