"""Perspective's protocol: its attributes in terms of our scores, and its routes."""

import re
from collections.abc import Callable
from itertools import accumulate, pairwise
from math import ceil
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from olid_hf.heads import OFFENCES
from olid_hf.inference.classifier import Classifier
from olid_hf.inference.policy import BLOCK
from olid_hf.inference.prediction import Prediction
from olid_hf.inference.spans import Span
from olid_hf.server import google_api
from olid_hf.server.connections import unless_client_leaves
from olid_hf.server.google_api import InvalidRequest
from olid_hf.server.metrics import Metrics
from olid_hf.server.scorer import Scorer
from olid_hf.server.web import Languages, Text, read_body

Attribute = Callable[[Prediction], float]

# Under a policy, TOXICITY is moved into its action's range. Clients' thresholds are 0.9 at most,
# so every client holds the posts that the policy reviews or removes.
_RANGES = {"allow": (0.0, 0.89), "review": (0.91, 0.94), "remove": (0.95, 1.0)}
# The score of a comment that goes to a moderator unread.
UNREAD = _RANGES["review"][0]
_HELD = ("review", "remove")

USUAL_ATTRIBUTES = (
    *("TOXICITY", "SEVERE_TOXICITY", "SEVERE_TOXICITY_EXPERIMENTAL", "IDENTITY_ATTACK"),
    *("INSULT", "PROFANITY", "THREAT", "SEXUALLY_EXPLICIT"),
)
# All of Perspective's attributes, except those that end in `_EXPERIMENTAL`.
ALL_ATTRIBUTES = {
    *(*USUAL_ATTRIBUTES, "FLIRTATION", "TOXICITY_FAST"),
    *("ATTACK_ON_AUTHOR", "ATTACK_ON_COMMENTER", "INCOHERENT", "INFLAMMATORY"),
    *("LIKELY_TO_REJECT", "OBSCENE", "SPAM", "UNSUBSTANTIAL"),
    *("AFFINITY", "COMPASSION", "CURIOSITY", "NUANCE", "PERSONAL_STORY", "REASONING", "RESPECT"),
}

_ATTRIBUTE_NAMES = {"sexual": "SEXUALLY_EXPLICIT"}
_SEVERE_NEEDS = {"OFF", *OFFENCES} - {"sexual"}


def attributes_of(classifier: Classifier) -> dict[str, Attribute]:
    """The attributes that this model can answer. Each of its categories is one, in capitals."""
    labels = classifier.heads.labels
    attributes: dict[str, Attribute] = {"TOXICITY": _toxicity} if "OFF" in labels else {}
    attributes |= {_ATTRIBUTE_NAMES.get(x, x.upper()): _category(x) for x in classifier.categories}
    if _SEVERE_NEEDS.issubset(labels):
        attributes["SEVERE_TOXICITY"] = _severity
    return attributes


def _is_held_unread(prediction: Prediction) -> bool:
    return prediction.is_unread and prediction.skipped != "blank" and prediction.action != "allow"


def _category(name: str) -> Attribute:
    def score(prediction: Prediction) -> float:
        # A category is absent where it depends on a label that the post does not have.
        return UNREAD if _is_held_unread(prediction) else prediction.categories.get(name, 0.0)

    return score


def _toxicity(prediction: Prediction) -> float:
    """The probability of OFF, moved no further than it takes to agree with any action."""
    score = UNREAD if _is_held_unread(prediction) else prediction.scores.get("OFF", 0.0)
    action, rule = prediction.action, prediction.rule or ""
    if action is None:
        return score
    if action == "remove" and rule.startswith(BLOCK):
        return 1.0
    if rule.startswith("tolerate: "):
        # Every category that holds is tolerated, so only the others say how toxic the post is.
        return min(score, max((p for p in prediction.categories.values() if p < 0.5), default=0.0))
    least, most = _RANGES[action]
    return min(max(score, least), most)


def _severity(prediction: Prediction) -> float:
    """A threat, an attack on an identity, or an insult with swearing; never above TOXICITY."""
    if _is_held_unread(prediction):
        return UNREAD
    scores = prediction.categories
    abuse = scores.get("insult", 0.0) * scores.get("profanity", 0.0)
    worst = max(scores.get("threat", 0.0), scores.get("identity_attack", 0.0), abuse)
    return min(worst, prediction.scores.get("OFF", 0.0), _toxicity(prediction))


MAX_BYTES = 20_480
_MAX_SPANS = 500
_MAX_ATTRIBUTES = 100

_SENTENCE_START = re.compile(r"(?:[.!?…][\"”')]?\s|\n)\s*")
# Google reads null as an empty object, and PHP writes an empty object as [].
_OR_EMPTY = BeforeValidator(lambda value: {} if value in (None, []) else value)


def _limit_attributes(value: Any) -> Any:
    # Pydantic would check every entry before it counted them.
    if isinstance(value, dict) and len(value) > _MAX_ATTRIBUTES:
        raise ValueError(f"ask for at most {_MAX_ATTRIBUTES}")
    return value


class _Message(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)


class Comment(_Message):
    text: Text | None = None
    type: Literal["PLAIN_TEXT", "TEXT_TYPE_UNSPECIFIED"] | None = None


class AttributeOptions(_Message):
    score_type: Literal["PROBABILITY", "SCORE_TYPE_UNSPECIFIED"] | None = None
    score_threshold: float | None = None


class SuggestRequest(_Message):
    client_token: Text | None = Field(None, max_length=10_000)


class AnalyzeRequest(SuggestRequest):
    comment: Annotated[Comment, _OR_EMPTY] = Comment()
    requested_attributes: Annotated[
        dict[Text, Annotated[AttributeOptions, _OR_EMPTY]],
        _OR_EMPTY,
        BeforeValidator(_limit_attributes),
    ] = {}
    span_annotations: bool | None = None
    drop_unsupported_attributes: bool | None = None
    languages: Languages | None = Field(None, max_length=100)


class Analyzer:
    """Answers requests to analyze a comment, and counts each verdict under the request's route."""

    def __init__(self, scorer: Scorer, metrics: Metrics) -> None:
        self._scorer, self._metrics = scorer, metrics
        self._supported = attributes_of(scorer.current())
        self._languages = scorer.current().languages
        self._tells_languages = scorer.current().tells_languages

    async def analyze(
        self, body: AnalyzeRequest, route: str, timeout: float | None = None
    ) -> dict[str, Any]:
        """Answer as Perspective did, with an error for a comment that it would not score."""
        text = _checked_text(body)
        attributes = self._requested_attributes(body)
        parts = _sentences(text) if body.span_annotations else [text]
        texts = [text, *parts] if len(parts) > 1 else [text]
        whole, *sentences = await self._scorer.predict(texts, timeout=timeout)
        self._metrics.count_verdicts(route, [whole])

        if reason := self._language_refusal(body, whole):
            if not body.drop_unsupported_attributes:
                name = next(iter(attributes))
                raise _unsupported(body, name, self._detected_languages(whole), reason)
            attributes = {}
        offsets = pairwise(accumulate(map(_utf16_length, parts), initial=0))
        spans = zip(offsets, sentences or [whole], strict=True)
        return self._answer(body, attributes, whole, [x for x in spans if _has_score(x[1])])

    async def analyze_any_comment(
        self, body: AnalyzeRequest, route: str, timeout: float
    ) -> dict[str, Any]:
        """Score a comment of any length or language, whatever language its site is in."""
        text, attributes = body.comment.text or "", self._requested_attributes(body)
        [whole] = await self._scorer.predict([text], timeout=timeout)
        self._metrics.count_verdicts(route, [whole])
        return self._answer(body, attributes, whole, [((0, _utf16_length(text)), whole)])

    def _answer(
        self,
        body: AnalyzeRequest,
        attributes: dict[str, Attribute],
        whole: Prediction,
        spans: list[tuple[Span, Prediction]],
    ) -> dict[str, Any]:
        scores = {
            name: answer
            for name, attribute in attributes.items()
            if (answer := _scores(attribute, body.requested_attributes[name], whole, spans))
        }
        detected = self._detected_languages(whole)
        languages = [code for code in body.languages or () if self._reads(code)]
        return {
            "attributeScores": scores,
            "languages": detected if whole.is_unread else languages or detected,
            "detectedLanguages": detected,
        } | acknowledge(body)

    def _detected_languages(self, prediction: Prediction) -> list[str]:
        found = dict.fromkeys(filter(None, (prediction.language, prediction.unread_language)))
        return [*found] or [self._languages[0] if len(self._languages) == 1 else "und"]

    def _requested_attributes(self, body: AnalyzeRequest) -> dict[str, Attribute]:
        if not body.requested_attributes:
            raise InvalidRequest("Missing requestedAttributes.", "NO_REQUESTED_ATTRIBUTES")
        attributes = {}
        for name in body.requested_attributes:
            unversioned = name.partition("@")[0]
            if attribute := self._supported.get(unversioned.removesuffix("_EXPERIMENTAL")):
                attributes[name] = attribute
            elif not body.drop_unsupported_attributes:
                answered = f"This model answers {', '.join(self._supported) or 'none'}."
                if unversioned in ALL_ATTRIBUTES or unversioned.endswith("_EXPERIMENTAL"):
                    raise _unsupported(body, name, self._detected_languages(Prediction()), answered)
                raise InvalidRequest(f"Unknown attribute {name:.100}. {answered}")
        return attributes

    def _reads(self, code: str) -> bool:
        return re.split("[-_]", code.lower())[0] in self._languages

    def _language_refusal(self, body: AnalyzeRequest, prediction: Prediction) -> str | None:
        """The reason to refuse the comment for its language, or None if there is no reason."""
        reads = f"This model reads: {', '.join(self._languages)}."
        if not _has_score(prediction):
            return f"The comment seems to be in another language. {reads}"
        if prediction.action in _HELD:
            return None
        are_read = [self._reads(code) for code in body.languages or ()]
        # Without a detector, the comment could be in any of them.
        return None if all(are_read) or (any(are_read) and self._tells_languages) else reads


def routes(analyzer: Analyzer) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.post(google_api.ANALYZE)
    async def analyze_one(request: Request) -> Response:
        answer = analyzer.analyze(await read_body(request, AnalyzeRequest), google_api.ANALYZE)
        return JSONResponse(await unless_client_leaves(request, answer))

    router.add_api_route(google_api.SUGGEST, suggest, methods=["POST"])

    @router.get(google_api.DISCOVERY)
    async def discovery(request: Request) -> Response:
        return JSONResponse(google_api.discovery_document(str(request.base_url)))

    return router


async def suggest(request: Request) -> Response:
    return JSONResponse(acknowledge(await read_body(request, SuggestRequest)))


def acknowledge(message: SuggestRequest) -> dict[str, Any]:
    return {} if message.client_token is None else {"clientToken": message.client_token}


def _checked_text(body: AnalyzeRequest) -> str:
    text = body.comment.text or ""
    if not text.strip():
        raise InvalidRequest("Comment must be non-empty.", "COMMENT_EMPTY")
    if len(text.encode()) > MAX_BYTES:
        raise InvalidRequest(f"Comment text is over {MAX_BYTES:,} bytes.", "COMMENT_TOO_LONG")
    return text


def _utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _unsupported(body: AnalyzeRequest, name: str, detected: list[str], why: str) -> InvalidRequest:
    """Perspective's language error. Clients read the attribute from it, and retry without that."""
    languages = ", ".join(body.languages or detected)
    requested = {"requestedLanguages": body.languages} if body.languages else {}
    return InvalidRequest(
        f"Attribute {name:.100} does not support request languages: {languages:.100}. {why}",
        "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
        languageNotSupportedByAttributeError={"detectedLanguages": detected, "attribute": name}
        | requested,
    )


def _has_score(prediction: Prediction) -> bool:
    """A post that was not read gets a score only if the policy reviews or removes it."""
    return not prediction.is_unread or prediction.action in _HELD


def _sentences(text: str) -> list[str]:
    """Cut the text into sentences, none blank. Where there are too many, neighbours are joined."""
    inner = len(text) - len(text.lstrip()), len(text.rstrip())
    starts = [0, *(match.end() for match in _SENTENCE_START.finditer(text, *inner))]
    kept = starts[:: ceil(len(starts) / _MAX_SPANS)]
    return [text[start:end] for start, end in pairwise([*kept, len(text)])]


def _scores(
    attribute: Attribute,
    options: AttributeOptions,
    whole: Prediction,
    spans: list[tuple[Span, Prediction]],
) -> dict[str, Any]:
    def score(prediction: Prediction) -> dict[str, Any] | None:
        value = attribute(prediction)
        is_left_out = value < (options.score_threshold or 0)
        return None if is_left_out else {"value": value, "type": "PROBABILITY"}

    span_scores = [
        {"begin": begin, "end": end, "score": own}
        for (begin, end), prediction in spans
        if (own := score(prediction))
    ]
    answer = {"spanScores": span_scores, "summaryScore": score(whole)}
    return {key: value for key, value in answer.items() if value}
