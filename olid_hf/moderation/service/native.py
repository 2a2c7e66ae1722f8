"""Our own route, which answers with all that `Classifier.predict` does."""

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from olid_hf.inference.prediction import Prediction
from olid_hf.moderation.service.metrics import Metrics
from olid_hf.moderation.service.posts import Posts
from olid_hf.moderation.service.scorer import Scorer
from olid_hf.moderation.web import read_body


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid")

    texts: Posts = Field(description="One post, or a list.", examples=[["what a lovely day"]])


class Answer(BaseModel):
    predictions: list[Prediction] = Field(description="One for each post, in order.")


class Failure(BaseModel):
    error: str


_FAILURES: dict[int | str, dict[str, Any]] = {
    status: {"model": Failure, "description": description}
    for status, description in {
        400: "The body is not JSON",
        401: "The key is missing or wrong",
        413: "The body is too large",
        422: "A field is wrong, or past its limit",
        429: "Too many posts are waiting",
    }.items()
}
_BODY = {
    "required": True,
    "content": {"application/json": {"schema": Question.model_json_schema()}},
}


def routes(scorer: Scorer, metrics: Metrics, needs_key: bool) -> APIRouter:
    router = APIRouter()
    extra = {"requestBody": _BODY, "security": [{"key": []}] * needs_key}

    @router.post("/v1/predict", response_model=Answer, responses=_FAILURES, openapi_extra=extra)
    async def predict(request: Request) -> Response:
        """Label posts. Under a policy, each also gets an `action` and the `rule` that decided."""
        predictions = await scorer.predict((await read_body(request, Question)).texts)
        metrics.count_actions(predictions)
        answer = Answer.model_construct(predictions=predictions)
        return Response(answer.model_dump_json(), media_type="application/json")

    return router
