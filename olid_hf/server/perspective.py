"""Perspective's protocol: its attributes in terms of our scores, and its routes."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate, pairwise
from math import ceil
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from olid_hf.heads import OFFENCES
from olid_hf.inference.classifier import MAX_CHARACTERS, Classifier
from olid_hf.inference.policy import BLOCK, Policy, Thresholds
from olid_hf.inference.prediction import Prediction
from olid_hf.server import google_api
from olid_hf.server.connections import unless_client_leaves
from olid_hf.server.google_api import InvalidRequest
from olid_hf.server.scorer import Scored, Scorer, is_unread
from olid_hf.server.web import Languages, Text, read_body

Attribute = Callable[[Prediction, Policy | None], float]

# Under a policy, TOXICITY is moved into its action's range. Clients hold posts from some threshold
# up to 0.9, so all of them hold what the policy wants a moderator to see.
_RANGES = {"allow": (0.0, 0.89), "review": (0.91, 0.94), "remove": (0.95, 1.0)}
# The score of a comment that goes to a moderator unread.
UNREAD = _RANGES["review"][0]

# All that Perspective had, without `_EXPERIMENTAL`. A model answers some of them.
ALL_ATTRIBUTES = {
    *("TOXICITY", "SEVERE_TOXICITY", "IDENTITY_ATTACK", "INSULT", "PROFANITY", "THREAT"),
    *("SEXUALLY_EXPLICIT", "FLIRTATION", "TOXICITY_FAST"),
    *("ATTACK_ON_AUTHOR", "ATTACK_ON_COMMENTER", "INCOHERENT", "INFLAMMATORY"),
    *("LIKELY_TO_REJECT", "OBSCENE", "SPAM", "UNSUBSTANTIAL"),
    *("AFFINITY", "COMPASSION", "CURIOSITY", "NUANCE", "PERSONAL_STORY", "REASONING", "RESPECT"),
}

_NAMES = {"sexual": "SEXUALLY_EXPLICIT"}
_SEVERE_NEEDS = {"OFF", *OFFENCES} - {"sexual"}


def attributes_of(classifier: Classifier) -> dict[str, Attribute]:
    """The attributes that this model can answer. Any category counts, in capitals."""
    labels = classifier.heads.labels
    attributes: dict[str, Attribute] = {"TOXICITY": _toxicity} if "OFF" in labels else {}
    attributes |= {_NAMES.get(x, x.upper()): _category(x) for x in classifier.categories}
    if _SEVERE_NEEDS.issubset(labels):
        attributes["SEVERE_TOXICITY"] = _severity
    return attributes


def _category(name: str) -> Attribute:
    def score(prediction: Prediction, _: Policy | None) -> float:
        # A category is absent where it depends on a label that the post does not have.
        return UNREAD if is_unread(prediction) else prediction.categories.get(name, 0.0)

    return score


def _toxicity(prediction: Prediction, policy: Policy | None) -> float:
    """The probability of OFF, moved no further than it takes to agree with the policy."""
    score = UNREAD if is_unread(prediction) else prediction.scores["OFF"]
    if policy is None or prediction.action is None:
        return score
    action, rule = prediction.action, prediction.rule or ""
    if action == "remove" and rule.startswith(BLOCK):
        return 1.0
    if action == "review" and rule in policy.tolerate:
        # What is tolerated is for its own attribute to report, such as PROFANITY.
        others = {x: t for x, t in policy.categories.items() if x not in policy.tolerate}
        # The prediction says which listed words it has, and long lists are slow to copy.
        lenient = replace(policy, categories=others, allow=(), block=(), review=())
        verdict = lenient.decide(prediction)
        action, rule = verdict.action, verdict.rule or ""
    if rule.startswith("tolerate: "):
        rest = (p for name, p in prediction.categories.items() if name not in policy.tolerate)
        return min(score, max(rest, default=0.0))
    if action == "allow" and policy.offensive == Thresholds():
        return score  # Such a policy has no opinion on how offensive a post may be.
    least, most = _RANGES[action]
    return min(max(score, least), most)


def _severity(prediction: Prediction, policy: Policy | None) -> float:
    """A threat, an attack on an identity, or an insult with swearing; never above TOXICITY."""
    if is_unread(prediction):
        return UNREAD
    scores = prediction.categories
    abuse = scores.get("insult", 0.0) * scores.get("profanity", 0.0)
    worst = max(scores.get("threat", 0.0), scores.get("identity_attack", 0.0), abuse)
    return min(worst, prediction.scores["OFF"], _toxicity(prediction, policy))


MAX_BYTES = 20_480
TOO_LONG, UNSUPPORTED = "COMMENT_TOO_LONG", "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE"
_MOST_SPANS = 500
_MOST_ATTRIBUTES = 100

_SENTENCE_START = re.compile(r"(?:[.!?…][\"”')]?\s|\n)\s*")
# Google reads null as an empty object, and PHP writes an empty object as [].
_OR_EMPTY = BeforeValidator(lambda value: {} if value in (None, []) else value)


def _few_attributes(value: Any) -> Any:
    # Pydantic would check every entry before it counted them.
    if isinstance(value, dict) and len(value) > _MOST_ATTRIBUTES:
        raise ValueError(f"ask for at most {_MOST_ATTRIBUTES}")
    return value


class _Message(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)


class Comment(_Message):
    text: Text | None = None
    type: Literal["PLAIN_TEXT", "TEXT_TYPE_UNSPECIFIED"] | None = None


class AttributeOptions(_Message):
    score_type: Literal["PROBABILITY", "SCORE_TYPE_UNSPECIFIED"] | None = None
    score_threshold: float | None = None


class Suggestion(_Message):
    client_token: Text | None = Field(None, max_length=10_000)


class Question(Suggestion):
    comment: Annotated[Comment, _OR_EMPTY] = Comment()
    requested_attributes: Annotated[
        dict[Text, Annotated[AttributeOptions, _OR_EMPTY]],
        _OR_EMPTY,
        BeforeValidator(_few_attributes),
    ] = {}
    span_annotations: bool | None = None
    drop_unsupported_attributes: bool | None = None
    languages: Languages | None = Field(None, max_length=100)


class Analyzer:
    """Answers a `Question`, whether it came by itself, in a batch or from Discourse."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._known = attributes_of(scorer.current())
        self._read = scorer.current().languages

    async def __call__(self, question: Question, most_bytes: int = MAX_BYTES) -> dict[str, Any]:
        text = _checked_text(question, most_bytes)
        attributes = self._attributes(question)
        parts = _sentences(text) if question.span_annotations else [text]
        whole, *sentences = await self._scorer.score([text, *parts] if len(parts) > 1 else [text])

        # A model of several languages scores a post without knowing which of them it is in.
        is_unknown = whole.prediction.english is False or len(self._read) > 1
        detected = ["und" if is_unknown else self._read[0]]
        if obstacle := self._language_obstacle(question, whole.prediction):
            if not question.drop_unsupported_attributes:
                raise _unsupported(question, next(iter(attributes)), detected, obstacle)
            attributes = {}

        offsets = pairwise(accumulate((len(x.encode("utf-16-le")) // 2 for x in parts), initial=0))
        spans = list(zip(offsets, sentences or [whole], strict=True))
        scores = {
            name: answer
            for name, attribute in attributes.items()
            if (answer := _scores(attribute, question.requested_attributes[name], whole, spans))
        }
        languages = [code for code in question.languages or () if self._reads(code)]
        return {
            "attributeScores": scores,
            "languages": detected if is_unread(whole.prediction) else languages or detected,
            "detectedLanguages": detected,
        } | acknowledge(question)

    def _attributes(self, question: Question) -> dict[str, Attribute]:
        attributes = {}
        for name in question.requested_attributes:
            stable = name.removesuffix("_EXPERIMENTAL")
            if stable in self._known:
                attributes[name] = self._known[stable]
                continue
            answered = f"This model answers {', '.join(self._known) or 'none'}."
            if stable not in ALL_ATTRIBUTES:
                raise InvalidRequest(f"Unknown attribute {name:.100}. {answered}")
            if not question.drop_unsupported_attributes:
                raise _unsupported(question, name, list(self._read[:1]), answered)
        return attributes

    def _reads(self, code: str) -> bool:
        return code.lower().partition("-")[0] in self._read

    def _language_obstacle(self, question: Question, prediction: Prediction) -> str | None:
        """Why the comment's scores would mean nothing, if they would."""
        reads = f"This model reads: {', '.join(self._read)}."
        if not _has_score(prediction):
            return f"The comment seems to be in another language. {reads}"
        are_read = [self._reads(code) for code in question.languages or ()]
        # Only a model that tells languages apart knows which of those named the comment is in.
        is_read = any(are_read) and prediction.english is not None
        return None if is_read or all(are_read) else reads


def routes(analyze: Analyzer) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.post(google_api.ANALYZE)
    async def analyze_one(request: Request) -> Response:
        question = await read_body(request, Question)
        return JSONResponse(await unless_client_leaves(request, analyze(question)))

    @router.post(google_api.SUGGEST)
    async def suggest(request: Request) -> Response:
        return JSONResponse(acknowledge(await read_body(request, Suggestion)))

    @router.get(google_api.DISCOVERY)
    async def discovery(request: Request) -> Response:
        return JSONResponse(google_api.discovery_document(str(request.base_url)))

    return router


def acknowledge(message: Suggestion) -> dict[str, Any]:
    return {} if message.client_token is None else {"clientToken": message.client_token}


def _checked_text(question: Question, most_bytes: int) -> str:
    text = question.comment.text or ""
    if not text.strip():
        raise InvalidRequest("Comment must be non-empty.", "COMMENT_EMPTY")
    if len(text.encode()) > most_bytes:
        raise InvalidRequest(f"Comment text is over {most_bytes:,} bytes.", TOO_LONG)
    if not question.requested_attributes:
        raise InvalidRequest("Missing requestedAttributes.", "NO_REQUESTED_ATTRIBUTES")
    return text


def _unsupported(question: Question, name: str, detected: list[str], why: str) -> InvalidRequest:
    """Clients read the attribute's name in this error, and try again without it."""
    languages = ", ".join(question.languages or detected)
    requested = {"requestedLanguages": question.languages} if question.languages else {}
    return InvalidRequest(
        f"Attribute {name} does not support request languages: {languages:.100}. {why}",
        UNSUPPORTED,
        languageNotSupportedByAttributeError={"detectedLanguages": detected, "attribute": name}
        | requested,
    )


def _has_score(prediction: Prediction) -> bool:
    """A post that was not read has one only if a policy holds it, and then it is a high one."""
    return not is_unread(prediction) or prediction.action in ("review", "remove")


def _sentences(text: str) -> list[str]:
    """Cut the text into sentences, none blank. Where there are too many, neighbours are joined."""
    inner = len(text) - len(text.lstrip()), len(text.rstrip())
    starts = [0, *(match.end() for match in _SENTENCE_START.finditer(text, *inner))]
    kept = starts[:: ceil(len(starts) / _MOST_SPANS)]
    return [text[start:end] for start, end in pairwise([*kept, len(text)])]


def _scores(
    attribute: Attribute,
    options: AttributeOptions,
    whole: Scored,
    spans: list[tuple[tuple[int, int], Scored]],
) -> dict[str, Any]:
    def score(scored: Scored) -> dict[str, Any] | None:
        if not _has_score(scored.prediction):
            return None
        value = attribute(scored.prediction, scored.policy)
        is_left_out = value < (options.score_threshold or 0)
        return None if is_left_out else {"value": value, "type": "PROBABILITY"}

    span_scores = [
        {"begin": begin, "end": end, "score": own}
        for (begin, end), scored in spans
        if (own := score(scored))
    ]
    answer = {"spanScores": span_scores, "summaryScore": score(whole)}
    return {key: value for key, value in answer.items() if value}


DISCOURSE_ANALYZE = f"/discourse{google_api.ANALYZE}"
DEADLINE_SECONDS = 2.8  # The plugin waits for 3.

_DISCOURSE_ATTRIBUTES = ("TOXICITY", "SEVERE_TOXICITY", "SEVERE_TOXICITY_EXPERIMENTAL")
# These mean a comment that was not read. Others mean a plugin that is set up wrongly.
UNREAD_STATUSES = (413, 429, 500, 503)


def discourse_routes(analyze: Analyzer, scorer: Scorer) -> APIRouter:
    """A route for Discourse's plugin, which takes any error or delay for a score of 0.

    A comment that cannot be scored in time, for whatever reason, gets a score that flags it.
    """
    router = APIRouter(include_in_schema=False)

    @router.post(DISCOURSE_ANALYZE)
    async def analyze_in_time(request: Request) -> Response:
        try:
            async with asyncio.timeout(DEADLINE_SECONDS):
                # Discourse takes longer posts than Perspective did.
                answer = analyze(await read_body(request, Question), most_bytes=MAX_CHARACTERS)
                return JSONResponse(await unless_client_leaves(request, answer))
        except TimeoutError:
            return flagging_response("The comment could not be scored in time.")
        except google_api.InvalidRequest as error:
            policy, cause = scorer.current().policy, error.fields["errorType"]
            is_waived = policy and not policy.review_other_languages
            if cause == TOO_LONG or (cause == UNSUPPORTED and not is_waived):
                return flagging_response(error.detail)
            raise

    return router


def flagging_response(cause: str) -> Response:
    score = {"summaryScore": {"value": UNREAD, "type": "PROBABILITY"}}
    return JSONResponse(
        {"attributeScores": dict.fromkeys(_DISCOURSE_ATTRIBUTES, score), "unread": cause}
    )
