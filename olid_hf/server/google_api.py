"""What Perspective shares with Google's other APIs: paths, errors and a discovery document."""

from typing import Any

from fastapi import Response
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

VERSION = "v1alpha1"
ANALYZE = f"/{VERSION}/comments:analyze"
SUGGEST = f"/{VERSION}/comments:suggestscore"
BATCH = "/batch"
DISCOVERY = "/$discovery/rest"

_STATUSES = {404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED", 500: "INTERNAL", 503: "UNAVAILABLE"}
_WRONG_KEY = {
    "@type": "type.googleapis.com/google.rpc.ErrorInfo",
    "reason": "API_KEY_INVALID",
    "domain": "googleapis.com",
    "metadata": {"service": "commentanalyzer.googleapis.com"},
}


class InvalidRequest(HTTPException):
    def __init__(self, message: str, error_type: str = "INVALID_REQUEST", **payload: Any) -> None:
        super().__init__(400, message)
        self.fields = {"errorType": error_type, **payload}


def error_response(error: HTTPException) -> Response:
    """The error in Google's form, where any fault in a request is a 400, even a wrong key."""
    code = error.status_code if error.status_code in _STATUSES else 400
    message = error.detail
    # Clients read the first detail without checking that there is one.
    detail: dict[str, Any] = {
        "@type": f"type.googleapis.com/google.commentanalyzer.{VERSION}.Error",
        "errorType": _STATUSES.get(code, "INVALID_REQUEST"),
    }
    if isinstance(error, InvalidRequest):
        detail |= error.fields
    elif error.status_code == 413:
        detail["errorType"] = "COMMENT_TOO_LONG"
    elif error.status_code == 401:
        message, detail = f"API key not valid. {message}", _WRONG_KEY
    status = _STATUSES.get(code, "INVALID_ARGUMENT")
    content = {"code": code, "message": message, "status": status, "details": [detail]}
    return JSONResponse({"error": content}, code, error.headers)


def discovery_document(root: str) -> dict[str, Any]:
    methods = {
        "analyze": _method(ANALYZE, "AnalyzeComment", "Scores a comment."),
        "suggestscore": _method(SUGGEST, "SuggestCommentScore", "Succeeds, and keeps nothing."),
    }
    schemas = (x[part]["$ref"] for x in methods.values() for part in ("request", "response"))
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
        "batchPath": BATCH.lstrip("/"),
        "parameters": {
            name: {"type": "string", "location": "query"}
            for name in ("key", "alt", "fields", "prettyPrint", "quotaUser")
        },
        "schemas": {name: {"id": name, "type": "object"} for name in schemas},
        "resources": {"comments": {"methods": methods}},
    }


def _method(path: str, schema: str, description: str) -> dict[str, Any]:
    return {
        "id": f"commentanalyzer.comments.{path.partition(':')[2]}",
        "description": description,
        "path": path.lstrip("/"),
        "httpMethod": "POST",
        "parameters": {},
        "request": {"$ref": f"{schema}Request"},
        "response": {"$ref": f"{schema}Response"},
    }
