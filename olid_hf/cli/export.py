"""`olid-hf export`."""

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

    # A built-in model's folder is part of the package, so its graph goes into this one.
    built_in, ending = BUILT_IN.get(str(checkpoint)), "-int8.onnx" if int8 else ".onnx"
    output = output or (
        Path(f"{checkpoint}{ending}") if built_in else checkpoint / f"model{ending}"
    )
    checkpoint = Path(built_in or checkpoint)
    typer.echo("Exporting, then comparing with torch.", err=True)
    difference = export_onnx(checkpoint, output, int8)
    typer.echo(f"Wrote {output}. Probabilities differed from torch's by {difference:.1g} at most.")
