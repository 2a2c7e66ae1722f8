"""`olid-hf train`, `olid-hf distill` and `olid-hf reproduce`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from olid_hf.cli.options import (
    LABEL_MAP_HELP,
    NO_HEADER_HELP,
    QUOTES_HELP,
    SHEET_HELP,
    SKIP_ROWS_HELP,
    Quotes,
    panel_option,
)
from olid_hf.errors import OlidError
from olid_hf.heads import LEVELS, OLID, Heads
from olid_hf.training.built_in.recipes import DEFAULT_RECIPE, FAST_RECIPE
from olid_hf.training.recipes import RECIPES, FineTuningRecipe, find_recipe, with_options

if TYPE_CHECKING:
    from olid_hf.evaluation.records import RunRecords
    from olid_hf.training.job import Job
    from olid_hf.training.methods import Method

_FILE: dict[str, Any] = {"exists": True, "dir_okay": False}
# The panels of `train --help`. Each family of recipes has one.
_OWN, _TRAINING = "Other labels than OLID's", "Training, for every recipe"
_PAPERS, _ENCODERS, _FINE_TUNING = "The papers' networks", "Encoders", "Fine-tuning"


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
        Path | None, panel_option(_OWN, "Train on this file in place of OLID.", "--input", **_FILE)
    ] = None,
    corpus: Annotated[
        list[str] | None, panel_option(_OWN, "Train on this public corpus, by name. Repeatable.")
    ] = None,
    heads: Annotated[
        Path | None, panel_option(_OWN, "A TOML file of the heads that --input labels.", **_FILE)
    ] = None,
    category: Annotated[
        list[str] | None,
        panel_option(_OWN, "A category that --input labels, such as spam. Repeatable."),
    ] = None,
    text_column: Annotated[str | None, panel_option(_OWN, "The column of posts.")] = None,
    label_column: Annotated[str | None, panel_option(_OWN, "The column of labels.")] = None,
    label_map: Annotated[list[str] | None, panel_option(_OWN, LABEL_MAP_HELP)] = None,
    sheet: Annotated[str | None, panel_option(_OWN, SHEET_HELP)] = None,
    skip_rows: Annotated[int, panel_option(_OWN, SKIP_ROWS_HELP)] = 0,
    no_header: Annotated[bool, panel_option(_OWN, NO_HEADER_HELP, "--no-header")] = False,
    quotes: Annotated[Quotes | None, panel_option(_OWN, QUOTES_HELP)] = None,
    encoding: Annotated[str, panel_option(_OWN, "The file's encoding, if not UTF-8.")] = "utf-8",
    vectors: Annotated[
        str | None,
        panel_option(
            _PAPERS,
            "glove.twitter.27B, glove.6B, a GloVe or word2vec file, or an encoder's Hub id.",
        ),
    ] = None,
    lexicon: Annotated[
        Path | None, panel_option(_PAPERS, "The lexicon recipes: one word on each line.", **_FILE)
    ] = None,
    peephole: Annotated[
        bool, panel_option(_PAPERS, "Paper 1's recipes: its own LSTM cell.", "--peephole")
    ] = False,
    search: Annotated[
        bool, panel_option(_PAPERS, "Run paper 2's grid search first.", "--search")
    ] = False,
    refit: Annotated[
        bool, panel_option(_PAPERS, "After stopping early, train again on all rows.", "--refit")
    ] = False,
    dropout: Annotated[
        float | None,
        panel_option(_PAPERS, "Also for hierarchical and multilingual.", min=0, max=0.9),
    ] = None,
    encoder: Annotated[
        str | None, panel_option(_ENCODERS, "bert, hierarchical, multilingual: a Hub id or folder.")
    ] = None,
    layers: Annotated[
        int | None, panel_option(_ENCODERS, "Keep this many layers. Not for bert.", min=1)
    ] = None,
    unlabelled: Annotated[
        list[Path] | None,
        panel_option(
            _ENCODERS, "Pretrain on these posts first. Repeatable. Not for bert.", **_FILE
        ),
    ] = None,
    start_from: Annotated[
        str | None, panel_option(_FINE_TUNING, "A checkpoint other than the default model.")
    ] = None,
    rehearsal: Annotated[
        int | None, panel_option(_FINE_TUNING, "General posts added to each step.", min=0, max=4096)
    ] = None,
    balance: Annotated[
        Literal["none", "weights", "oversample", "undersample"] | None,
        panel_option(_TRAINING, "Favour rare classes while training."),
    ] = None,
    epochs: Annotated[int | None, panel_option(_TRAINING, "At most this many.", min=1)] = None,
    batch_size: Annotated[int | None, panel_option(_TRAINING, "Posts in a step.", min=1)] = None,
    learning_rate: Annotated[
        float | None, panel_option(_TRAINING, "The highest rate.", min=0, max=1)
    ] = None,
    fits: Annotated[
        int, panel_option(_TRAINING, "Train only this many of the five folds.", min=1, max=5)
    ] = 5,
    seed: Annotated[
        int, panel_option(_TRAINING, "Decides the folds and the weights.", min=0, max=10**7)
    ] = 0,
    seeds: Annotated[
        int,
        panel_option(_TRAINING, "Train this many seeds on the same folds.", min=1, max=100),
    ] = 1,
    no_test: Annotated[
        bool, panel_option(_TRAINING, "Leave OLID's test set unread, while tuning.", "--no-test")
    ] = False,
    quick: Annotated[
        bool, panel_option(_TRAINING, "One epoch on a sample, to try the set-up.", "--quick")
    ] = False,
) -> None:
    """Train a recipe on five folds, and save the model with its scores and card."""
    chosen = find_recipe(recipe)
    if (text_column or label_column or label_map or category) and not labelled:
        raise OlidError(
            "--text-column, --label-column, --label-map and --category describe a file. "
            "Give it with --input."
        )
    if heads and (not labelled or subtask):
        raise OlidError("--heads goes with --input, and in place of --subtask.")
    if peephole and chosen.architecture != "olid-bilstm":
        raise OlidError(f"The recipe {recipe} has no peephole cell. Try double-attention.")
    level = subtask or ("all" if recipe == "hierarchical" else "a")

    from olid_hf.cli.run_summary import show_seeds
    from olid_hf.tables.labels import read_label_map, read_labelled
    from olid_hf.tables.own_heads import read_heads, with_categories
    from olid_hf.training.fine_tuning import suited_to
    from olid_hf.training.job import levels_beside_categories, make_job
    from olid_hf.training.trainer import quieten_libraries

    quieten_libraries()
    if isinstance(chosen, FineTuningRecipe):
        chosen = suited_to(chosen, start_from or chosen.start_from, bool(heads or category))
    chosen = with_options(
        chosen,
        vectors=vectors,
        encoder=encoder,
        encoder_layers=layers,
        lexicon_file=str(lexicon) if lexicon else None,
        start_from=start_from,
        unlabelled=tuple(map(str, unlabelled)) if unlabelled else None,
        config=chosen.config | {"peephole": True} if peephole else None,
        balance=balance,
        rehearsal=rehearsal,
        search=search or None,
        refit=refit or None,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        dropout=dropout,
    )
    asked: str | Heads = level
    own_rows = None
    if labelled:
        own_heads = heads and read_heads(heads)
        read = with_categories(own_heads or OLID, category or ())
        needed = None if heads or (category and not subtask) else level
        rows = read_labelled(
            labelled,
            text_column,
            label_column,
            encoding,
            subtask=needed,
            heads=read,
            label_map=read_label_map(label_map or ()),
            sheet=sheet,
            skip_rows=skip_rows,
            no_header=no_header,
            quotes=quotes,
        )
        own_rows = labelled.name, rows
        if heads:
            asked = read
        elif category:
            asked = with_categories(levels_beside_categories(level, bool(subtask), rows), category)
    job = make_job(chosen, asked, own_rows, seed, fits, not no_test, quick, corpora=corpus or ())
    if seeds == 1:
        _finish(job, output)
        return
    runs = [
        _finish(replace(job, seed=own, fold_seed=seed), output / f"seed-{own}")
        for own in range(seed, seed + seeds)
    ]
    if all(runs):
        show_seeds(runs, output / "seeds.json")


def distill(
    teacher: Annotated[
        list[str],
        typer.Option(
            help="A finished run with all three levels, a checkpoint such as `default`, or "
            "unitary/toxic-bert. Repeatable."
        ),
    ],
    output: Annotated[
        Path, typer.Option(help="The run's folder. Repeat the command to resume.", file_okay=False)
    ],
    unlabelled: Annotated[
        list[Path] | None,
        typer.Option(
            help="A file of posts to learn from. Repeatable.", exists=True, dir_okay=False
        ),
    ] = None,
    cache: Annotated[
        Path | None,
        typer.Option(help="Where the teachers' outputs are kept; by default in the run's folder."),
    ] = None,
    vectors: Annotated[
        list[str] | None,
        typer.Option(help="An encoder from whose embeddings the student's are made. Repeatable."),
    ] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="Passes over the posts.")] = None,
    fits: Annotated[
        int | None,
        typer.Option(
            help="Held-out students to score, if the teachers have as many folds. By default five "
            "before a final fit, and otherwise one.",
            min=1,
            max=5,
        ),
    ] = None,
    no_test: Annotated[
        bool, typer.Option("--no-test", help="Leave OLID's test set unread, while tuning.")
    ] = False,
    corpus: Annotated[
        list[str] | None,
        typer.Option(help="Learn from this public corpus, in place of OLID alone. Repeatable."),
    ] = None,
    encoder: Annotated[
        str | None,
        typer.Option(help="Train this encoder, as the default model was, and not a small one."),
    ] = None,
    most_unlabelled: Annotated[
        int | None, typer.Option(min=1, help="Take only this many posts of each file.")
    ] = None,
    final_fit: Annotated[
        bool | None,
        typer.Option(
            help="Save one more student, trained on every fold, and not the first. This is the "
            "default without --encoder."
        ),
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="One epoch on a sample, to try the set-up.")
    ] = False,
) -> None:
    """Train a model like a built-in one, on labels that one or more teachers complete."""
    if encoder and vectors:
        raise OlidError("--vectors does not go with --encoder, which has embeddings of its own.")

    from olid_hf.training.built_in.distillation import Distillation
    from olid_hf.training.built_in.teachers import RunTeacher, open_teacher
    from olid_hf.training.job import make_job
    from olid_hf.training.trainer import quieten_libraries

    quieten_libraries()
    teachers = [open_teacher(name) for name in teacher]
    own = [one for one in teachers if isinstance(one, RunTeacher)]
    if encoder:
        recipe = replace(DEFAULT_RECIPE, encoder=encoder)
    else:
        recipe = replace(
            FAST_RECIPE,
            vectors=vectors[0] if vectors else FAST_RECIPE.vectors,
            more_vectors=tuple(vectors[1:] if vectors else ()),
        )
    recipe = replace(
        recipe,
        unlabelled=tuple(map(str, unlabelled or ())),
        most_unlabelled=most_unlabelled,
        final_fit=recipe.final_fit if final_fit is None else final_fit,
        epochs=epochs or recipe.epochs,
    )
    # The student takes its teachers' folds, and is quick if they were.
    seed = own[0].record.fold_seed if own else 0
    quick = quick or any(one.record.quick for one in own)
    fits = min([fits or (5 if recipe.final_fit else 1), *(len(one.folds) for one in own)])
    job = make_job(recipe, "all", None, seed, fits, not no_test, quick, corpora=corpus or ())
    _finish(job, output, Distillation(job, teachers, cache or output / "teacher-outputs"))


def reproduce(
    recipe: Annotated[
        list[str] | None, typer.Option(help="Only this row of the tables. Repeatable.")
    ] = None,
    subtask: Annotated[
        list[str] | None, typer.Option(help="Only this level: a, b or c. Repeatable.")
    ] = None,
    vectors: Annotated[
        str | None, typer.Option(help="Word vectors in place of each paper's GloVe.")
    ] = None,
    output: Annotated[
        Path,
        typer.Option(
            help="Holds model_cards/, docs/ and runs/. Name a new folder to run everything afresh.",
            file_okay=False,
        ),
    ] = Path(),
    fits: Annotated[
        int, typer.Option(help="Train only this many of the five folds.", min=1, max=5)
    ] = 5,
    quick: Annotated[
        bool, typer.Option("--quick", help="One epoch on a sample. Nothing is recorded.")
    ] = False,
) -> None:
    """Run each experiment that has no record yet, then write the results page."""
    levels = [level.lower() for level in subtask or ()]
    if unknown := [level for level in levels if level not in LEVELS]:
        raise OlidError(f"There is no level {unknown[0]!r}. Choose a, b or c.")

    from olid_hf.cli.run_summary import describe
    from olid_hf.publishing.results import RESULTS_PAGE, write_results
    from olid_hf.training.experiments import record_path, run_experiment, select
    from olid_hf.training.trainer import quieten_libraries

    quieten_libraries()
    chosen = select(recipe or (), levels)
    missing = [one for one in chosen if quick or not record_path(output, one).exists()]
    typer.echo(f"{len(missing)} of {len(chosen)} experiments to run.", err=True)
    for number, experiment in enumerate(missing, 1):
        name = experiment[0].name
        typer.echo(f"{number} of {len(missing)}: {name}, level {experiment[1]}", err=True)
        typer.echo(f"{name}: {describe(run_experiment(experiment, output, vectors, fits, quick))}")
    if quick:
        return
    page = output / RESULTS_PAGE
    if write_results(output):
        typer.echo(f"Wrote {page}.")
    else:
        typer.echo(
            f"Left {page} alone, because this command did not write it. "
            "In a clone of olid-hf, `python -m benchmarks pages` rewrites its tables."
        )


def _finish(job: "Job", output: Path, method: "Method | None" = None) -> "RunRecords":
    """Run the job, and give its records. Of several processes, only the main one gets them."""
    from olid_hf.cli.run_summary import show_records
    from olid_hf.publishing.cards import write_run_card
    from olid_hf.publishing.onnx import export_onnx
    from olid_hf.training.run import Run, method_for

    if records := Run(method or method_for(job), output).finish():
        if any(record.is_student or record.started_with_onnx for record in records.values()):
            export_onnx(output, output / "model.onnx")  # so that it predicts without torch
        write_run_card(output)
        show_records(records)
        typer.echo(f"The model, its card and its scores are in {output}.")
    return records
