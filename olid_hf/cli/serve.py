"""`olid-hf serve`."""

import os
from typing import Annotated

import typer

from olid_hf import DEFAULT_MODEL
from olid_hf.errors import OlidError

_LOOPBACK = ("127.0.0.1", "::1", "localhost")


def serve(
    model: Annotated[
        str | None, typer.Option(help="A checkpoint's folder or Hub id; else the default model.")
    ] = None,
    policy: Annotated[
        str | None, typer.Option(help="A policy's TOML file, or strict, standard or relaxed.")
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="Processes; one for each core.")] = 1,
) -> None:
    """Answer over HTTP: our own route, Perspective's and Hugging Face's.

    If OLID_API_KEY is set, requests must carry that key.
    """
    from olid_hf.moderation.service.running import KEY_VARIABLE, run

    key = os.environ.get(KEY_VARIABLE)
    if key is not None and not (key and key.isascii() and key == key.strip()):
        raise OlidError(
            f"{KEY_VARIABLE} must be ASCII text with no space at its ends, and not empty. "
            "Set it to a key, or unset it to serve without one."
        )
    if key is None and host not in _LOOPBACK:
        typer.echo(f"Anyone who can reach {host} may call this. Set {KEY_VARIABLE}.", err=True)
    run(model or DEFAULT_MODEL, policy, host, port, workers)
