"""Hugging Face's text-classification protocol, as `InferenceClient` speaks it."""

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from olid_hf.heads import LANGUAGE, Head, Heads
from olid_hf.moderation.service.connections import unless_client_leaves
from olid_hf.moderation.service.posts import Posts
from olid_hf.moderation.service.scorer import Scorer, is_unread
from olid_hf.moderation.web import read_body


class Parameters(BaseModel):
    top_k: int | None = Field(None, ge=1)
    function_to_apply: str | None = None


class Question(BaseModel):
    inputs: Posts
    parameters: Parameters | None = None


def routes(scorer: Scorer) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.post("/")
    async def classify(request: Request) -> Response:
        question = await read_body(request, Question)
        parameters = question.parameters or Parameters(top_k=None)
        head = _head(scorer.current().heads, request.query_params.get("subtask"), parameters)
        answers = []
        scored = await unless_client_leaves(request, scorer.score(question.inputs))
        for index, prediction in enumerate(one.prediction for one in scored):
            if is_unread(prediction):
                cause = (
                    "is blank" if prediction.skipped == "blank" else "does not seem to be English"
                )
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
