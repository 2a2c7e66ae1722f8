"""Perspective's `comments:analyze`, its discovery document and its errors."""

import re
from collections.abc import Collection
from itertools import accumulate, pairwise
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from olid_hf.inference.prediction import Prediction
from olid_hf.moderation.service.attributes import Attribute, attributes_of
from olid_hf.moderation.service.posts import Strings, Text
from olid_hf.moderation.service.scorer import Scorer
from olid_hf.moderation.web import read_body

VERSION = "v1alpha1"
ANALYZE = f"/{VERSION}/comments:analyze"
DISCOVERY = "/$discovery/rest"
MAX_BYTES = 20_480

_SENTENCE_START = re.compile(r"(?:[.!?…][\"”')]?\s|\n)\s*")
_STATUSES = {401: "UNAUTHENTICATED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED", 500: "INTERNAL"}
# Google reads null as an empty object, and PHP writes an empty object as [].
_OR_EMPTY = BeforeValidator(lambda value: {} if value in (None, []) else value)


class _Message(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)


class Comment(_Message):
    text: Text | None = None
    type: Literal["PLAIN_TEXT"] | None = None


class Wish(_Message):
    score_type: Literal["PROBABILITY"] | None = None
    score_threshold: float | None = None


class Question(_Message):
    comment: Annotated[Comment, _OR_EMPTY] = Comment()
    requested_attributes: Annotated[dict[Text, Annotated[Wish, _OR_EMPTY]], _OR_EMPTY] = {}
    span_annotations: bool | None = None
    languages: Strings | None = Field(None, max_length=100)
    client_token: Text | None = None


class InvalidRequest(HTTPException):
    def __init__(self, message: str, error_type: str = "INVALID_REQUEST") -> None:
        super().__init__(400, message)
        self.error_type = error_type


def routes(scorer: Scorer) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    known, read = attributes_of(scorer.classifier), scorer.classifier.languages

    @router.post(ANALYZE)
    async def analyze(request: Request) -> Response:
        question = await read_body(request, Question)
        text = _checked_text(question, known)
        parts = _sentences(text) if question.span_annotations else [text]
        whole, *own = await scorer.predict([text, *parts] if len(parts) > 1 else [text])
        # A model of several languages scores a post without knowing which of them it is in.
        detected = ["und" if whole.english is False or len(read) > 1 else read[0]]
        languages = question.languages or detected
        is_read = any(code.lower().partition("-")[0] in read for code in languages)
        if not is_read and (question.languages or len(read) == 1):
            advice = " The comment seems to be in another. Set `languages` to score it anyway."
            raise InvalidRequest(
                f"Attribute {next(iter(question.requested_attributes))} does not support request "
                f"languages: {', '.join(languages):.100}. This model reads: {', '.join(read)}."
                f"{'' if question.languages else advice}",
                "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
            )

        offsets = pairwise(accumulate((len(x.encode("utf-16-le")) // 2 for x in parts), initial=0))
        spans = list(zip(offsets, own or [whole], strict=True))
        scores = {
            name: answer
            for name, wish in question.requested_attributes.items()
            if (answer := _attribute_scores(known[_stable(name)], wish, whole, spans))
        }
        token = {} if question.client_token is None else {"clientToken": question.client_token}
        return JSONResponse(
            {"attributeScores": scores, "languages": languages, "detectedLanguages": detected}
            | token
        )

    @router.get(DISCOVERY)
    async def discovery(request: Request) -> Response:
        return JSONResponse(_discovery_document(str(request.base_url)))

    return router


def error_response(status: int, message: str, error: Exception | None = None) -> Response:
    """Google's form, in which every fault in a request is a 400."""
    code = status if status in _STATUSES else 400
    content: dict[str, Any] = {"code": code, "message": message}
    content["status"] = _STATUSES.get(code, "INVALID_ARGUMENT")
    if code == 400:
        usual = "COMMENT_TOO_LONG" if status == 413 else "INVALID_REQUEST"
        content["details"] = [
            {
                "@type": f"type.googleapis.com/google.commentanalyzer.{VERSION}.Error",
                "errorType": getattr(error, "error_type", usual),
            }
        ]
    return JSONResponse({"error": content}, code)


def _checked_text(question: Question, known: Collection[str]) -> str:
    text = question.comment.text or ""
    if not text.strip():
        raise InvalidRequest("Comment must be non-empty.", "COMMENT_EMPTY")
    if len(text.encode()) > MAX_BYTES:
        raise InvalidRequest(f"Comment text is over {MAX_BYTES:,} bytes.", "COMMENT_TOO_LONG")
    if not question.requested_attributes:
        raise InvalidRequest("Missing requestedAttributes.", "NO_REQUESTED_ATTRIBUTES")
    for name in question.requested_attributes:
        if _stable(name) not in known:
            answered = ", ".join(known) or "none"
            raise InvalidRequest(f"Unknown attribute {name:.100}. This model answers {answered}.")
    return text


def _stable(attribute: str) -> str:
    return attribute.removesuffix("_EXPERIMENTAL")


def _sentences(text: str) -> list[str]:
    """They cover the text, and none is blank."""
    inner = len(text) - len(text.lstrip()), len(text.rstrip())
    starts = [match.end() for match in _SENTENCE_START.finditer(text, *inner)]
    return [text[start:end] for start, end in pairwise([0, *starts, len(text)])]


def _attribute_scores(
    attribute: Attribute,
    wish: Wish,
    whole: Prediction,
    spans: list[tuple[tuple[int, int], Prediction]],
) -> dict[str, Any]:
    def score(prediction: Prediction) -> dict[str, Any] | None:
        value = attribute(prediction.scores | prediction.categories)
        is_left_out = value < (wish.score_threshold or 0)
        return None if is_left_out else {"value": value, "type": "PROBABILITY"}

    span_scores = [
        {"begin": begin, "end": end, "score": own}
        for (begin, end), prediction in spans
        if (own := score(prediction))
    ]
    answer = {"spanScores": span_scores, "summaryScore": score(whole)}
    return {key: value for key, value in answer.items() if value}


def _discovery_document(root: str) -> dict[str, Any]:
    method: dict[str, Any] = {
        "id": "commentanalyzer.comments.analyze",
        "description": "Scores a comment on each requested attribute.",
        "path": ANALYZE.lstrip("/"),
        "httpMethod": "POST",
        "parameters": {},
        "request": {"$ref": "AnalyzeCommentRequest"},
        "response": {"$ref": "AnalyzeCommentResponse"},
    }
    schemas = (method[part]["$ref"] for part in ("request", "response"))
    return {
        "kind": "discovery#restDescription",
        "discoveryVersion": "v1",
        "id": f"commentanalyzer:{VERSION}",
        "name": "commentanalyzer",
        "version": VERSION,
        "protocol": "rest",
        "rootUrl": root,
        "baseUrl": root,
        "servicePath": "",
        "parameters": {
            name: {"type": "string", "location": "query"}
            for name in ("key", "alt", "fields", "prettyPrint", "quotaUser")
        },
        "schemas": {name: {"id": name, "type": "object"} for name in schemas},
        "resources": {"comments": {"methods": {"analyze": method}}},
    }
