"""`olid-hf export` and `olid-hf push`."""

from pathlib import Path
from typing import Annotated

import typer


def export(
    checkpoint: Annotated[Path, typer.Argument(help="A checkpoint's folder, `default` or `fast`.")],
    output: Annotated[
        Path | None,
        typer.Option(help="By default model.onnx, or model-int8.onnx, in the checkpoint."),
    ] = None,
    int8: Annotated[
        bool, typer.Option("--int8", help="8-bit weights: smaller, and a little less exact.")
    ] = False,
) -> None:
    """Write a model or an ensemble as ONNX, and check it against torch."""
    from olid_hf.inference.checkpoint import BUILT_IN
    from olid_hf.publishing.onnx import export_onnx
    from olid_hf.training.trainer import quieten_libraries

    quieten_libraries()
    # A built-in model's folder is part of the package, so its graph goes in the current folder.
    built_in, ending = BUILT_IN.get(str(checkpoint)), "-int8.onnx" if int8 else ".onnx"
    output = output or (
        Path(f"{checkpoint}{ending}") if built_in else checkpoint / f"model{ending}"
    )
    checkpoint = Path(built_in or checkpoint)
    typer.echo("Exporting, then comparing with torch.", err=True)
    difference = export_onnx(checkpoint, output, int8)
    typer.echo(f"Wrote {output}. Probabilities differed from torch's by {difference:.1g} at most.")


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
    from olid_hf.training.trainer import quieten_libraries

    quieten_libraries()
    sizes, url = push_checkpoint(Path(BUILT_IN.get(str(run), run)), repo, private, dry_run)
    for name, size in sizes.items():
        typer.echo(f"{size:>13,}  {name}")
    typer.echo(f"Pushed to {url}" if url else f"A dry run: nothing was sent to {repo}.")
