"""The service's routes, put together."""

from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException

from olid_hf.inference.classifier import Classifier
from olid_hf.moderation.service import hugging_face, native, perspective
from olid_hf.moderation.service.gate import Gate, refuse
from olid_hf.moderation.service.metrics import Metrics
from olid_hf.moderation.service.scorer import Scorer
from olid_hf.moderation.web import private_app

_DESCRIPTION = (
    "Finds offensive language. The same server speaks Perspective's protocol at "
    f"`{perspective.ANALYZE}` and Hugging Face's text-classification protocol at `/`."
)


def create_app(classifier: Classifier, key: str | None = None) -> FastAPI:
    # A redirect would repeat the address, and so the key.
    app = private_app(
        description=_DESCRIPTION, exception_handlers={HTTPException: refuse}, redirect_slashes=False
    )
    scorer, metrics = Scorer(classifier), Metrics()
    app.add_middleware(Gate, key=key, metrics=metrics)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers once the model is loaded. It needs no key."""
        return {"status": "ok"}

    @app.get("/metrics", include_in_schema=False)
    async def counts() -> Response:
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)

    app.include_router(native.routes(scorer, metrics, needs_key=bool(key)))
    app.include_router(perspective.routes(scorer))
    app.include_router(hugging_face.routes(scorer))
    app.openapi()["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    return app
