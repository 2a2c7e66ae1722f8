"""`olid-hf demo`."""

import os
import signal
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from olid_hf import DEFAULT_MODEL
from olid_hf.errors import OlidError


def demo(
    model: Annotated[
        str | None, typer.Option(help="A checkpoint's folder or Hub id; else the default model.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="By default the first free one from 7860.")
    ] = None,
) -> None:
    """Try a model on a web page that only this computer can reach."""
    if find_spec("gradio") is None:
        raise OlidError('The page needs Gradio. In the checkout, run: pip install ".[demo]"')
    from olid_hf.inference.classifier import Classifier

    classifier = Classifier(model or DEFAULT_MODEL)
    # However it is stopped, uploaded comments and their labelled copies go with it.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with TemporaryDirectory(prefix="olid-hf-demo-") as folder:
        os.environ.update(GRADIO_TEMP_DIR=folder, GRADIO_ANALYTICS_ENABLED="False")
        from olid_hf.moderation.page import launch_page

        try:
            page = launch_page(classifier, port)
        except OSError as error:
            raise OlidError(f"Port {port or 7860} is not free. Give another --port.") from error
        typer.echo(f"Open {page.local_url} in a browser. Ctrl+C stops it.")
        page.block_thread()
