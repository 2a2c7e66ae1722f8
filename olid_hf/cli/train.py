"""`olid-hf train`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from olid_hf.cli.run_summary import show_records
from olid_hf.errors import OlidError
from olid_hf.training.recipes import RECIPES, find_recipe


def _option(panel: str, text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, show_default=False, **settings)


_FILE: dict[str, Any] = {"exists": True, "dir_okay": False}
_OWN, _MODEL, _TRAINING = "Other labels than OLID's", "Model", "Training"


def train(
    recipe: Annotated[str, typer.Argument(help=f"One of: {', '.join(RECIPES)}.")],
    output: Annotated[
        Path, typer.Option(help="The run's folder. Repeat the command to resume.", file_okay=False)
    ],
    subtask: Annotated[
        Literal["a", "b", "c", "all"] | None,
        typer.Option(
            help="The level; `all` gives one model with three heads. By default a, or all for "
            "hierarchical.",
            case_sensitive=False,
        ),
    ] = None,
    labelled: Annotated[
        Path | None, _option(_OWN, "Train on this file in place of OLID.", "--input", **_FILE)
    ] = None,
    corpus: Annotated[
        list[str] | None, _option(_OWN, "Train on this public corpus, by name. Repeatable.")
    ] = None,
    heads: Annotated[
        Path | None, _option(_OWN, "A TOML file of the heads that --input labels.", **_FILE)
    ] = None,
    text_column: Annotated[str | None, _option(_OWN, "The column of posts.")] = None,
    label_column: Annotated[str | None, _option(_OWN, "The column of labels.")] = None,
    encoding: Annotated[str, _option(_OWN, "The file's encoding, if not UTF-8.")] = "utf-8",
    vectors: Annotated[
        str | None,
        _option(
            _MODEL,
            "The papers' recipes: glove.twitter.27B, glove.6B, a GloVe or word2vec file, or an "
            "encoder's Hub id.",
        ),
    ] = None,
    encoder: Annotated[
        str | None, _option(_MODEL, "bert and hierarchical: a Hub id or folder.")
    ] = None,
    lexicon: Annotated[
        Path | None, _option(_MODEL, "The lexicon recipes: one word on each line.", **_FILE)
    ] = None,
    start_from: Annotated[
        str | None, _option(_MODEL, "fine-tune: a checkpoint other than the default model.")
    ] = None,
    unlabelled: Annotated[
        list[Path] | None,
        _option(_MODEL, "hierarchical: pretrain on these posts first. Repeatable.", **_FILE),
    ] = None,
    peephole: Annotated[
        bool, _option(_MODEL, "Paper 1's recipes: its own LSTM cell.", "--peephole")
    ] = False,
    balance: Annotated[
        Literal["none", "weights", "oversample"] | None,
        _option(_TRAINING, "Favour rare classes while training."),
    ] = None,
    search: Annotated[
        bool,
        _option(_TRAINING, "The papers' recipes: run paper 2's grid search first.", "--search"),
    ] = False,
    epochs: Annotated[int | None, _option(_TRAINING, "At most this many.", min=1)] = None,
    batch_size: Annotated[int | None, _option(_TRAINING, "Posts in a step.", min=1)] = None,
    learning_rate: Annotated[
        float | None, _option(_TRAINING, "The highest rate.", min=0, max=1)
    ] = None,
    dropout: Annotated[
        float | None, _option(_TRAINING, "Not for bert or fine-tune.", min=0, max=0.9)
    ] = None,
    fits: Annotated[
        int, _option(_TRAINING, "Train only this many of the five folds.", min=1, max=5)
    ] = 5,
    seed: Annotated[
        int, _option(_TRAINING, "Decides the folds and the weights.", min=0, max=10**7)
    ] = 0,
    no_test: Annotated[
        bool, _option(_TRAINING, "Leave OLID's test set unread, while tuning.", "--no-test")
    ] = False,
    quick: Annotated[
        bool, _option(_TRAINING, "One epoch on a sample, to try the set-up.", "--quick")
    ] = False,
) -> None:
    """Train a recipe on five folds, and save their ensemble with its scores and card."""
    chosen = find_recipe(recipe)
    if (text_column or label_column) and not labelled:
        raise OlidError("--text-column and --label-column describe a file. Give it with --input.")
    if heads and (not labelled or subtask or label_column):
        raise OlidError("--heads goes with --input, and in place of --subtask and --label-column.")
    if peephole and chosen.architecture != "olid-bilstm":
        raise OlidError(f"The recipe {recipe} has no peephole cell. Try double-attention.")
    level = subtask or ("all" if recipe == "hierarchical" else "a")

    from olid_hf.files.head_labels import read_heads
    from olid_hf.files.labelled import read_labelled
    from olid_hf.publishing.cards import write_run_card
    from olid_hf.training.cross_validation import Run
    from olid_hf.training.job_options import make_job, with_options
    from olid_hf.training.progress import quieten_libraries

    quieten_libraries()
    chosen = with_options(
        chosen,
        vectors=vectors,
        encoder=encoder,
        lexicon_file=str(lexicon) if lexicon else None,
        start_from=start_from,
        unlabelled=tuple(map(str, unlabelled)) if unlabelled else None,
        config=chosen.config | {"peephole": True} if peephole else None,
        balance=balance,
        search=search or None,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        dropout=dropout,
    )
    own_heads, own_rows = heads and read_heads(heads), None
    if labelled and own_heads:
        own_rows = (
            labelled.name,
            read_labelled(labelled, text_column, None, encoding, heads=own_heads),
        )
    elif labelled:
        rows = read_labelled(labelled, text_column, label_column, encoding, level)
        own_rows = labelled.name, rows
    job = make_job(
        chosen, own_heads or level, own_rows, seed, fits, not no_test, quick, corpora=corpus or ()
    )
    if records := Run(job, output).finish():
        if any(record.get("started_with_onnx") for record in records.values()):
            from olid_hf.publishing.onnx import export_onnx

            # So that the adapted model, too, predicts without torch.
            export_onnx(output, output / "model.onnx")
        write_run_card(output)
        show_records(records)
        typer.echo(f"The model, its card and its scores are in {output}.")
