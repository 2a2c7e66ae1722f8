"""The service's routes, put together."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

from fastapi import FastAPI, Response
from fastapi.middleware.cors import CORSMiddleware
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from olid_hf.inference.classifier import Classifier
from olid_hf.moderation.service import (
    batch,
    discourse,
    google_api,
    hugging_face,
    native,
    perspective,
)
from olid_hf.moderation.service.errors import refuse
from olid_hf.moderation.service.gate import Gate
from olid_hf.moderation.service.metrics import Metrics
from olid_hf.moderation.service.posts import MAX_BODY_BYTES
from olid_hf.moderation.service.scorer import Scorer
from olid_hf.moderation.web import private_app

_DESCRIPTION = (
    "Finds offensive language. The same server speaks Perspective's protocol at "
    f"`{google_api.ANALYZE}` and Hugging Face's text-classification protocol at `/`."
)


def create_app(
    classifier: Classifier | Callable[[], Classifier],
    key: str | None = None,
    origins: Sequence[str] = (),
) -> FastAPI:
    """
    Args:
        classifier: Or a function that gives it with the policy that is now in force.
        origins: The sites whose pages a browser may let call the service.
    """
    scorer = Scorer(classifier if callable(classifier) else lambda: classifier)
    analyzer, metrics = perspective.Analyzer(scorer), Metrics()

    @asynccontextmanager
    async def share_metrics_with_connections(_: FastAPI) -> AsyncIterator[dict[str, Metrics]]:
        yield {"metrics": metrics}

    app = private_app(
        description=_DESCRIPTION,
        exception_handlers={HTTPException: refuse},
        lifespan=share_metrics_with_connections,
        redirect_slashes=False,  # A redirect would repeat the address, and so the key.
    )
    # A request meets the last of these first.
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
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

    app.include_router(native.routes(scorer, metrics, needs_key=bool(key)))
    app.include_router(perspective.routes(analyzer))
    app.include_router(batch.routes(analyzer, key))
    app.include_router(discourse.routes(analyzer, scorer))
    app.include_router(hugging_face.routes(scorer))
    app.openapi()["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    return app
