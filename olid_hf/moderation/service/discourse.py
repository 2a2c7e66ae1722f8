"""Perspective's protocol for Discourse's plugin, which takes any error or delay for a score of 0.

So a comment that cannot be scored in time, for whatever reason, gets a score that flags it.
"""

import asyncio

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from olid_hf.inference.classifier import MAX_CHARACTERS
from olid_hf.moderation.service import google_api
from olid_hf.moderation.service.attributes import UNREAD
from olid_hf.moderation.service.connections import unless_client_leaves
from olid_hf.moderation.service.perspective import TOO_LONG, UNSUPPORTED, Analyzer, Question
from olid_hf.moderation.service.scorer import Scorer
from olid_hf.moderation.web import read_body

ANALYZE = f"/discourse{google_api.ANALYZE}"
DEADLINE_SECONDS = 2.8  # The plugin waits for 3.

_ATTRIBUTES = ("TOXICITY", "SEVERE_TOXICITY", "SEVERE_TOXICITY_EXPERIMENTAL")
# These mean a comment that was not read. Others mean a plugin that is set up wrongly.
UNREAD_STATUSES = (413, 429, 500, 503)


def routes(analyze: Analyzer, scorer: Scorer) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.post(ANALYZE)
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
    return JSONResponse({"attributeScores": dict.fromkeys(_ATTRIBUTES, score), "unread": cause})
