"""Perspective's routes for Coral and Discourse, which publish a comment on any error or delay.

So in place of an error, a comment that was not read gets a score that holds it for a moderator.
"""

import asyncio

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from olid_hf.inference.prediction import Prediction
from olid_hf.server import google_api, perspective
from olid_hf.server.connections import unless_client_leaves
from olid_hf.server.metrics import Metrics
from olid_hf.server.perspective import UNREAD, Analyzer, AnalyzeRequest
from olid_hf.server.scorer import OutOfTime
from olid_hf.server.web import read_body

CORAL_ANALYZE, CORAL_SUGGEST = f"/coral{google_api.ANALYZE}", f"/coral{google_api.SUGGEST}"
DISCOURSE_ANALYZE = f"/discourse{google_api.ANALYZE}"
ANALYZE_PATHS = (CORAL_ANALYZE, DISCOURSE_ANALYZE)

# The seconds that each forum waits. Coral's is its default, which an operator can raise.
CORAL_TIMEOUT, DISCOURSE_TIMEOUT = 0.8, 3.0
# The part of that time which is left to the network, TLS and a proxy.
TRANSIT_SECONDS = 0.15

# The `rule` under which the metrics count a held comment, by the status of its error.
_RULES = {413: "too long", 429: "overload", 503: "overload"}


def routes(analyzer: Analyzer, metrics: Metrics, coral_timeout: float) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    def add_route(path: str, timeout: float) -> None:
        metrics.count_timeouts(path, 0)  # Prometheus sees a first increase only from a zero.

        @router.post(path)
        async def analyze_in_time(request: Request) -> Response:
            try:
                async with asyncio.timeout(timeout):
                    body = await read_body(request, AnalyzeRequest)
                    request.state.attributes = list(body.requested_attributes)
                    answer = analyzer.analyze_any_comment(body, path, timeout)
                    return JSONResponse(await unless_client_leaves(request, answer))
            except TimeoutError:
                raise OutOfTime from None

    add_route(CORAL_ANALYZE, coral_timeout - TRANSIT_SECONDS)
    add_route(DISCOURSE_ANALYZE, DISCOURSE_TIMEOUT - TRANSIT_SECONDS)
    router.add_api_route(CORAL_SUGGEST, perspective.suggest, methods=["POST"])
    return router


def hold(request: Request, error: HTTPException, metrics: Metrics) -> Response:
    """The response that a forum gets in place of an error, with scores that hold the comment."""
    rule = "timeout" if isinstance(error, OutOfTime) else _RULES.get(error.status_code, "error")
    metrics.count_verdicts(request.scope["path"], [Prediction(action="review", rule=rule)])
    # An error may come before the body has said which attributes the forum reads.
    attributes = getattr(request.state, "attributes", None) or perspective.USUAL_ATTRIBUTES
    score = {"summaryScore": {"value": UNREAD, "type": "PROBABILITY"}}
    return JSONResponse(
        {"attributeScores": dict.fromkeys(attributes, score), "unread": error.detail}
    )
