"""Our own route, which answers with all that `Classifier.predict` does, and Hugging Face's."""

from dataclasses import dataclass, fields
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field, StrictBool
from pydantic_core import to_json
from starlette.exceptions import HTTPException

from olid_hf.heads import LANGUAGE, Head, Heads
from olid_hf.inference.prediction import Prediction
from olid_hf.inference.spans import masked
from olid_hf.server.connections import unless_client_leaves
from olid_hf.server.metrics import Metrics
from olid_hf.server.scorer import Scorer
from olid_hf.server.web import Texts, read_body


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid")

    texts: Texts = Field(description="One post, or a list.", examples=[["what a lovely day"]])
    spans: StrictBool = Field(False, description="Add each post's `spans` and `passages`.")
    censor: StrictBool = Field(False, description="Add each post with its `spans` starred out.")


@dataclass(slots=True)
class ServedPrediction(Prediction):
    """A `Prediction`. `spans`, `passages` and `censored` come only if they were asked for."""

    censored: str | None = None


class Answer(BaseModel):
    predictions: list[ServedPrediction] = Field(description="One for each post, in order.")


class Failure(BaseModel):
    error: str


_FAILURES: dict[int | str, dict[str, Any]] = {
    status: {"model": Failure, "description": description}
    for status, description in {
        400: "The body is not JSON",
        401: "The key is missing or wrong",
        413: "The body is too large",
        422: "A field is wrong, or past its limit",
        415: "The body is compressed, but not with gzip",
        429: "The posts cannot be read in time",
        503: "Too many requests are open",
    }.items()
}
_BODY = {
    "required": True,
    "content": {"application/json": {"schema": Question.model_json_schema()}},
}


def native_routes(scorer: Scorer, metrics: Metrics, needs_key: bool) -> APIRouter:
    router = APIRouter()
    extra = {"requestBody": _BODY, "security": [{"key": []}] * needs_key}

    @router.post("/v1/predict", response_model=Answer, responses=_FAILURES, openapi_extra=extra)
    async def predict(request: Request) -> Response:
        """Label posts. Under a policy, each also gets an `action` and the `rule` that decided."""
        body = await read_body(request, Question)
        with_spans = body.spans or body.censor
        if with_spans and not scorer.current().marks_words:
            advice = "Leave out spans and censor, or serve the default model."
            raise HTTPException(422, f"This model was not trained to mark words. {advice}")
        texts = body.texts
        predictions = await unless_client_leaves(request, scorer.predict(texts, with_spans))
        metrics.count_verdicts("/v1/predict", predictions)
        entries = [_entry(body, *pair) for pair in zip(texts, predictions, strict=True)]
        return Response(to_json({"predictions": entries}), media_type="application/json")

    return router


def _entry(body: Question, text: str, prediction: Prediction) -> dict[str, Any]:
    entry = {field.name: getattr(prediction, field.name) for field in fields(Prediction)}
    if not body.spans:
        del entry["spans"], entry["passages"]
    if body.censor:
        spans = prediction.spans
        entry["censored"] = None if spans is None else masked(text, spans, "*")
    return entry


class Parameters(BaseModel):
    top_k: int | None = Field(None, ge=1)
    function_to_apply: str | None = None


class PipelineRequest(BaseModel):
    inputs: Texts
    parameters: Parameters | None = None


def hugging_face_routes(scorer: Scorer, metrics: Metrics) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.post("/")
    async def classify(request: Request) -> Response:
        body = await read_body(request, PipelineRequest)
        parameters = body.parameters or Parameters(top_k=None)
        head = _head(scorer.current().heads, request.query_params.get("subtask"), parameters)
        predictions = await unless_client_leaves(request, scorer.predict(body.inputs))
        metrics.count_verdicts("/", predictions)
        answers = []
        for index, prediction in enumerate(predictions):
            if prediction.is_unread:
                cause = "is blank" if prediction.skipped == "blank" else "is in another language"
                advice = "/v1/predict answers for such a post too."
                raise HTTPException(422, f"inputs.{index} {cause}, so it has no scores. {advice}")
            scores = prediction.scores | prediction.categories
            ranked = sorted(((scores.get(x, 0.0), x) for x in head.labels), reverse=True)
            answers.append([{"label": x, "score": p} for p, x in ranked[: parameters.top_k]])
        return JSONResponse(answers)

    return router


def _head(heads: Heads, name: str | None, parameters: Parameters) -> Head:
    names = [head.name for head in heads if head != LANGUAGE]
    if name and name not in names:
        raise HTTPException(422, f"subtask: Choose from {', '.join(names)}.")
    head = heads.named(name or names[0])
    function = "softmax" if head.exclusive else "sigmoid"
    if parameters.function_to_apply not in (None, function):
        raise HTTPException(422, f"parameters.function_to_apply: Give {function}, or leave it out.")
    return head
