"""`olid-hf distill`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from olid_hf.cli.run_summary import show_records
from olid_hf.errors import OlidError
from olid_hf.training.distillation.recipes import ENCODER, FOREIGN_POSTS, STUDENT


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
        int,
        typer.Option(
            help="Held-out students to score before the final one, if the teachers have as many "
            "folds.",
            min=1,
            max=5,
        ),
    ] = 5,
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
    languages: Annotated[
        bool, typer.Option("--languages", help="Also learn whether a post is English.")
    ] = False,
    final_fit: Annotated[
        bool, typer.Option(help="Save one more student, trained on every fold, and not the first.")
    ] = True,
    quick: Annotated[
        bool, typer.Option("--quick", help="One epoch on a sample, to try the set-up.")
    ] = False,
) -> None:
    """Train a model like a built-in one, on labels that one or more teachers complete."""
    if encoder and vectors:
        raise OlidError("--vectors does not go with --encoder, which has embeddings of its own.")

    from olid_hf.publishing.cards import write_run_card
    from olid_hf.publishing.onnx import export_onnx
    from olid_hf.training.distillation.taught_run import TaughtRun
    from olid_hf.training.distillation.teachers import Teacher, open_teacher
    from olid_hf.training.job_options import make_job
    from olid_hf.training.progress import quieten_libraries

    quieten_libraries()
    teachers = [open_teacher(name) for name in teacher]
    own = [one for one in teachers if isinstance(one, Teacher)]
    if encoder:
        recipe = replace(ENCODER, encoder=encoder)
    else:
        recipe = replace(
            STUDENT,
            vectors=vectors[0] if vectors else STUDENT.vectors,
            more_vectors=tuple(vectors[1:] if vectors else ()),
            final_fit=final_fit,
        )
    recipe = replace(
        recipe,
        unlabelled=tuple(map(str, unlabelled or ())),
        most_unlabelled=most_unlabelled,
        foreign_posts=FOREIGN_POSTS * languages,
        epochs=epochs or recipe.epochs,
    )
    # The student takes its teachers' folds, and is quick if they were.
    seed, quick = (own[0].record["fold_seed"], own[0].record["quick"]) if own else (0, quick)
    fits = min([fits, *(len(one.folds) for one in own)])
    recipe = recipe.shrunk() if quick else recipe
    job = make_job(recipe, "all", None, seed, fits, not no_test, quick, corpora=corpus or ())
    if records := TaughtRun(job, output, teachers, cache or output / "teacher-outputs").finish():
        export_onnx(output, output / "model.onnx")
        write_run_card(output)
        show_records(records)
        typer.echo(f"The model, its card and its scores are in {output}.")
