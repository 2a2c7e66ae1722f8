"""The demo's web page. Users' text goes only into components that show it as plain text."""

from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import gradio as gr
from gradio.utils import get_upload_folder

from olid_hf.errors import OlidError
from olid_hf.heads import LABELS, MEANINGS, QUESTIONS
from olid_hf.inference.classifier import MAX_CHARACTERS, Classifier
from olid_hf.moderation.labelling import summary
from olid_hf.moderation.output import WRITTEN_SUFFIXES, label_file
from olid_hf.moderation.reasons import pieces, reasons


def launch_page(classifier: Classifier, port: int | None) -> gr.Blocks:
    with gr.Blocks(title="olid-hf", analytics_enabled=False) as page:
        gr.Markdown("# olid-hf\nOffensive language in English posts. Nothing leaves this computer.")
        with gr.Tab("A post"):
            _post_tab(classifier)
        with gr.Tab("A file"):
            _file_tab(classifier)
    # Each is spelled out because Gradio would otherwise take it from the environment.
    page.launch(
        server_name="127.0.0.1",
        server_port=port,
        share=False,
        mcp_server=False,
        ssr_mode=False,
        run_history=False,
        enable_monitoring=False,
        theme=gr.themes.Default(font=["system-ui", "sans-serif"]),
        footer_links=[],
        quiet=True,
        prevent_thread_lock=True,
    )
    return page


def _post_tab(classifier: Classifier) -> None:
    post = gr.Textbox(label="Post", placeholder="Type or paste a post", lines=2, max_lines=10)
    with gr.Row(equal_height=True):
        levels = [
            gr.Label(label=f"{level.upper()}. {QUESTIONS[level]}", elem_id=f"level-{level}")
            for level in classifier.levels
        ]
    why = gr.HighlightedText(label="Words that weigh most", elem_id="reasons")

    def answer(text: str) -> list[Any]:
        if len(text) > MAX_CHARACTERS:
            return [*(f"Over {MAX_CHARACTERS:,} characters" for _ in levels), None]
        if not text.strip():
            return [None] * (len(levels) + 1)
        (prediction,) = classifier.predict([text])
        scores = [
            {f"{MEANINGS[x].capitalize()} ({x})": prediction.scores[x] for x in LABELS[level]}
            if getattr(prediction, f"subtask_{level}")
            else "Does not apply"
            for level in classifier.levels
        ]
        marked: list[Any] = [
            (piece, None if weight is None else f"{weight:+.2f}")
            for piece, weight in pieces(text, reasons(classifier.explain(text)))
        ]
        colours = {weight: "red" for _, weight in marked if weight}
        return [*scores, gr.HighlightedText(marked, color_map=colours)]

    post.change(answer, post, [*levels, why], trigger_mode="always_last", show_progress="minimal")


def _file_tab(classifier: Classifier) -> None:
    upload = gr.File(label="A .csv, .tsv, .jsonl, .parquet or .txt file", elem_id="upload")
    with gr.Row():
        column = gr.Textbox(label="Text column", placeholder="Found by its name, if left empty")
        encoding = gr.Textbox("utf-8", label="Encoding")
    button = gr.Button("Label the file", variant="primary")
    outcome = gr.Textbox(label="Outcome", interactive=False, lines=2)
    download = gr.File(label="Labelled file", interactive=False, elem_id="download")
    bar = gr.Progress()

    def label(
        path: str | None, column: str, encoding: str, bar: gr.Progress = bar
    ) -> tuple[str, str | None]:
        if path is None:
            return "Choose a file first.", None
        source = Path(path)
        suffix = source.suffix if source.suffix.lower() in WRITTEN_SUFFIXES else ".csv"
        output = Path(mkdtemp(dir=get_upload_folder())) / f"{source.stem}-labelled{suffix}"
        try:
            counts = label_file(
                source,
                output,
                classifier,
                text_column=column.strip() or None,
                encoding=encoding.strip() or "utf-8",
                progress=lambda rows: bar((rows, None), unit="rows"),
            )
        except OlidError as error:
            # Not `gr.Error`, which would render a column's name as HTML.
            message = str(error).replace(path, source.name)
            return message.replace("--text-column", "the Text column box"), None
        return summary(counts), str(output)

    button.click(label, [upload, column, encoding], [outcome, download])
