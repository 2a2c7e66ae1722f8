"""`olid-hf push`."""

from pathlib import Path
from typing import Annotated

import typer


def push(
    run: Annotated[Path, typer.Argument(help="A checkpoint's folder, `default` or `fast`.")],
    repo: Annotated[str, typer.Argument(help="The Hub repository, such as you/olid-a.")],
    private: Annotated[
        bool, typer.Option("--private", help="Create it private, and refuse a public one.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the files, with no network and no token.")
    ] = False,
) -> None:
    """Upload a model or an ensemble with its tokenizer, code and card, in one commit."""
    from olid_hf.inference.checkpoint import BUILT_IN
    from olid_hf.publishing.hub import push_checkpoint

    sizes, url = push_checkpoint(Path(BUILT_IN.get(str(run), run)), repo, private, dry_run)
    for name, size in sizes.items():
        typer.echo(f"{size:>13,}  {name}")
    typer.echo(f"Pushed to {url}" if url else f"A dry run: nothing was sent to {repo}.")
