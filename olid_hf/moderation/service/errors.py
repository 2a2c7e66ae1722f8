"""An error in the form that its request's protocol has."""

import logging
import traceback

from fastapi import Request, Response
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from olid_hf.moderation.service import discourse, google_api

logger = logging.getLogger("uvicorn.error")


async def refuse(request: Request, error: HTTPException) -> Response:
    # A message may name a field of the request, and half an emoji in that cannot be sent.
    message, path = error.detail.encode(errors="replace").decode(), request.scope["path"]
    if path == discourse.ANALYZE and error.status_code in discourse.UNREAD_STATUSES:
        return discourse.flagging_response(message)
    if f"/{google_api.VERSION}/" in path or path == google_api.BATCH:
        return google_api.error_response(error)
    return JSONResponse({"error": message}, error.status_code, error.headers)


def logged_failure(error: Exception) -> HTTPException:
    # Without the error's message, which may quote a post.
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error("A request failed with %s:\n%s", type(error).__name__, frames)
    return HTTPException(500, "The service failed. Its log says where.")
