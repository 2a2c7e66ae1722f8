"""`olid-hf serve` and `olid-hf demo`."""

import os
import re
from typing import Annotated

import typer

from olid_hf import DEFAULT_MODEL
from olid_hf.errors import OlidError

_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_ORIGIN = re.compile(r"\*|[a-z][a-z+-]*://[\w.:\[\]-]+")


def serve(
    model: Annotated[
        str | None,
        typer.Option(help="A checkpoint's folder or Hub id, or fast; else the default model."),
    ] = None,
    policy: Annotated[
        str | None, typer.Option(help="A policy's TOML file, or strict, standard or relaxed.")
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="Processes; one for each core.")] = 1,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(help="A site whose pages may call this, such as https://forum.example."),
    ] = None,
    coral_timeout: Annotated[
        int, typer.Option(min=200, help="Coral's PERSPECTIVE_TIMEOUT, in milliseconds.")
    ] = 800,
) -> None:
    """Answer over HTTP: our own route, Perspective's and Hugging Face's.

    If OLID_API_KEY is set, requests must carry that key. SIGHUP reloads the policy.
    """
    from olid_hf.server.app import KEY_VARIABLE, run_service

    key = os.environ.get(KEY_VARIABLE)
    if key is not None and not (key and key.isascii() and key == key.strip()):
        raise OlidError(
            f"{KEY_VARIABLE} must be ASCII text with no space at its ends, and not empty. "
            "Set it to a key, or unset it to serve without one."
        )
    if key is None and host not in _LOOPBACK:
        typer.echo(f"Anyone who can reach {host} may call this. Set {KEY_VARIABLE}.", err=True)
    origins = [_origin(site) for site in allow_origin or ()]
    options = {"origins": origins, "coral_timeout": coral_timeout / 1000}
    run_service(model or DEFAULT_MODEL, policy, host, port, workers, **options)


def _origin(site: str) -> str:
    """The site as a browser would send it, since the two are compared as text."""
    origin = site.lower().removesuffix("/")
    if not _ORIGIN.fullmatch(origin):
        raise OlidError(
            f"--allow-origin takes a scheme and a host with no path, not {site!r}. Write it as "
            "https://forum.example, once for each site, or give * for every site."
        )
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")


def demo(
    model: Annotated[
        str | None, typer.Option(help="A checkpoint's folder or Hub id, or fast; else the default.")
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=65535,
            help="By default the first free one from 7860. The browser keeps work for each port.",
        ),
    ] = None,
    policy: Annotated[
        str | None,
        typer.Option(help="A policy's TOML file, or strict, standard (the default) or relaxed."),
    ] = None,
) -> None:
    """Review a file of posts, or try one, on a web page that only this computer can reach."""
    from olid_hf.inference.classifier import Classifier
    from olid_hf.inference.policy import Policy, Thresholds
    from olid_hf.server.page.app import run_page

    classifier = Classifier(model or DEFAULT_MODEL, policy or None)
    if not policy:
        default = Policy.from_file("standard") if "a" in classifier.levels else Policy(Thresholds())
        classifier = classifier.with_policy(default)
    run_page(classifier, port, lambda url: typer.echo(f"Open {url} in a browser. Ctrl+C stops it."))
