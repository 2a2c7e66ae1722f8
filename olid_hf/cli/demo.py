"""`olid-hf demo`."""

from typing import Annotated

import typer

from olid_hf import DEFAULT_MODEL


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
    from olid_hf.heads import Heads
    from olid_hf.inference.checkpoint import locate, read_config
    from olid_hf.inference.classifier import Classifier
    from olid_hf.inference.policy import Policy
    from olid_hf.moderation.page.running import run

    model = model or DEFAULT_MODEL
    has_level_a = "a" in Heads.of(read_config(locate(model))).names
    classifier = Classifier(model, policy or ("standard" if has_level_a else Policy()))
    run(classifier, port, lambda url: typer.echo(f"Open {url} in a browser. Ctrl+C stops it."))
