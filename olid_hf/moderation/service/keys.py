"""The key that the operator may require."""

from hmac import compare_digest

from fastapi import HTTPException, Request


class WrongKey(HTTPException):
    def __init__(self) -> None:
        super().__init__(
            401,
            "The key is missing or wrong. Send it as 'Authorization: Bearer KEY' or as ?key=KEY.",
            {"WWW-Authenticate": 'Bearer realm="olid-hf"'},
        )


def may_enter(request: Request, key: str | None) -> bool:
    if not key:
        return True
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    offered = (
        token if scheme.lower() == "bearer" else "",
        request.headers.get("x-goog-api-key", ""),
        request.query_params.get("key", ""),
    )
    return any(compare_digest(own.encode(), key.encode()) for own in offered)
