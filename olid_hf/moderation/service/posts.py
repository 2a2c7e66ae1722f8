"""Posts in a request's body, and their limits."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from olid_hf.inference.backend import whole_characters
from olid_hf.inference.classifier import MAX_CHARACTERS

MAX_BODY_BYTES = 2**20
MAX_POSTS = 1000


def _mended(value: Any) -> Any:
    return whole_characters(value) if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


_Post = Annotated[str, Field(max_length=MAX_CHARACTERS), BeforeValidator(_mended)]
_Many = Annotated[list[_Post], Field(max_length=MAX_POSTS)]

Text = Annotated[str, BeforeValidator(_mended)]
Posts = Annotated[_Many, BeforeValidator(_listed, json_schema_input_type=_Many | _Post)]
_Code = Annotated[str, Field(max_length=100), BeforeValidator(_mended)]
Languages = Annotated[list[_Code], BeforeValidator(_listed)]
