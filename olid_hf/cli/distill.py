"""`olid-hf distill`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from olid_hf.cli.run_summary import show_records
from olid_hf.training.recipes import STUDENT


def distill(
    teacher: Annotated[
        list[Path], typer.Option(help="A finished run with all three levels. Repeatable.")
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
        str | None, typer.Option(help="The encoder whose embeddings the student's start from.")
    ] = None,
    epochs: Annotated[int, typer.Option(min=1)] = STUDENT.epochs,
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
) -> None:
    """Train a small, fast model on the probabilities of one or more teachers."""
    from olid_hf.publishing.cards import write_run_card
    from olid_hf.publishing.onnx import export_onnx
    from olid_hf.training.distillation.run import Distillation
    from olid_hf.training.distillation.teachers import Teacher
    from olid_hf.training.job_options import make_job
    from olid_hf.training.progress import quieten_libraries

    quieten_libraries()
    teachers = [Teacher(folder) for folder in teacher]
    recipe = replace(
        STUDENT,
        unlabelled=tuple(map(str, unlabelled or ())),
        vectors=vectors or STUDENT.vectors,
        epochs=epochs,
    )
    # The student takes its teachers' folds, and is quick if they were.
    seed, quick = teachers[0].record["seed"], teachers[0].record["quick"]
    fits = min(fits, *(len(teacher.folds) for teacher in teachers))
    job = make_job(recipe, "all", seed=seed, fits=fits, test=not no_test, quick=quick)
    if records := Distillation(job, output, teachers, cache or output / "teacher-outputs").finish():
        export_onnx(output, output / "model.onnx")
        write_run_card(output)
        show_records(records)
        typer.echo(f"The model, its card and its scores are in {output}.")
