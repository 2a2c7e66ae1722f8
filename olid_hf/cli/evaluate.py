"""`olid-hf evaluate` and `olid-hf audit`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from olid_hf import DEFAULT_MODEL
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

_SYSTEMS, _TRUTH = "What to score: one, or several to compare", "Labels"
_THRESHOLDS = "Thresholds and policies"


def evaluate(
    model: Annotated[
        list[str] | None,
        panel_option(_SYSTEMS, "A checkpoint's folder or Hub id, `default` or `fast`."),
    ] = None,
    predictions: Annotated[
        list[Path] | None,
        panel_option(_SYSTEMS, "A file of ids and labels, with or without scores."),
    ] = None,
    recorded: Annotated[
        list[str] | None,
        panel_option(_SYSTEMS, "One of this project's recorded systems on OLID, such as bert."),
    ] = None,
    prediction_column: Annotated[
        str | None, panel_option(_SYSTEMS, "That file's column of labels.")
    ] = None,
    score_column: Annotated[
        str | None, panel_option(_SYSTEMS, "That file's column with the probability of OFF.")
    ] = None,
    prediction_encoding: Annotated[
        str, panel_option(_SYSTEMS, "That file's encoding, if not UTF-8.")
    ] = "utf-8",
    data: Annotated[
        Path | None,
        panel_option(_TRUTH, "Your labelled file, in place of OLID.", "--data", "--input"),
    ] = None,
    text_column: Annotated[str | None, panel_option(_TRUTH, "The file's column of posts.")] = None,
    label_column: Annotated[
        str | None, panel_option(_TRUTH, "The file's column of labels.")
    ] = None,
    label_map: Annotated[list[str] | None, panel_option(_TRUTH, LABEL_MAP_HELP)] = None,
    encoding: Annotated[str, panel_option(_TRUTH, "The file's encoding, if not UTF-8.")] = "utf-8",
    sheet: Annotated[str | None, panel_option(_TRUTH, SHEET_HELP)] = None,
    skip_rows: Annotated[int, panel_option(_TRUTH, SKIP_ROWS_HELP)] = 0,
    no_header: Annotated[bool, panel_option(_TRUTH, NO_HEADER_HELP, "--no-header")] = False,
    quotes: Annotated[Quotes | None, panel_option(_TRUTH, QUOTES_HELP)] = None,
    corpus: Annotated[
        list[str] | None,
        panel_option(_TRUTH, "A public corpus, by name, in place of OLID. Repeatable."),
    ] = None,
    split: Annotated[
        Literal["test", "train"] | None,
        panel_option(
            _TRUTH, "The corpus's test set or held-out tenth, or train for all its training posts."
        ),
    ] = None,
    target_precision: Annotated[
        float | None,
        panel_option(_THRESHOLDS, "Find a threshold with this precision, such as 0.9."),
    ] = None,
    target_recall: Annotated[
        float | None, panel_option(_THRESHOLDS, "Find a threshold with this recall.")
    ] = None,
    threshold: Annotated[
        float | None, panel_option(_THRESHOLDS, "Call a post OFF from this probability up.")
    ] = None,
    policy: Annotated[
        str | None,
        panel_option(_THRESHOLDS, "Show what a policy does: a file, strict, standard or relaxed."),
    ] = None,
    write_policy: Annotated[
        Path | None,
        panel_option(
            _THRESHOLDS,
            "Write a policy that removes with --target-precision, and reviews with "
            "--target-recall (by default 0.9, unless that would review many harmless posts).",
            dir_okay=False,
        ),
    ] = None,
    subtask: Annotated[
        str | None,
        typer.Option(
            help="A level (a, b, c), categories, spans or another of the model's heads. "
            "By default its first."
        ),
    ] = None,
    mistakes: Annotated[int, typer.Option(help="How many mistakes to list.", min=0)] = 10,
    table_format: Annotated[
        Literal["text", "markdown", "latex"],
        typer.Option("--format", help="With markdown or latex, print one table for a paper."),
    ] = "text",
    output: Annotated[
        Path | None,
        typer.Option(help="A folder for evaluation.json and the pictures.", file_okay=False),
    ] = None,
) -> None:
    """Score a model, a predictions file or a policy, compare several, or pick thresholds."""
    from olid_hf.inference.checkpoint import DEFAULT_NAME

    files, recorded = predictions or [], recorded or []
    models = model or ([] if files or recorded else [DEFAULT_NAME])
    corpora = [] if data else list(dict.fromkeys(name.lower() for name in corpus or ["olid"]))
    has_policy = bool(policy or write_policy)
    if recorded and corpora != ["olid"]:
        raise OlidError("--recorded systems were scored on OLID alone. Leave out the other posts.")
    if (len(corpora) > 1 or table_format != "text") and (
        has_policy or target_precision is not None or target_recall is not None
    ):
        raise OlidError(
            "Policies and thresholds are reported as text, for one set of posts. Give one "
            "--corpus, and no --format."
        )
    _check_file_options(data, text_column, label_column, label_map)
    if (prediction_column or score_column) and not files:
        raise OlidError(
            "--prediction-column and --score-column describe a file. Give it with --predictions."
        )
    if data and (split or corpus):
        raise OlidError("--corpus and --split choose public posts, and --data your own. Give one.")
    if has_policy and (files or recorded or len(models) > 1):
        raise OlidError("A policy is tried on one model. Leave out the second system.")
    if write_policy and target_precision is None:
        raise OlidError("--write-policy needs the precision of removals: --target-precision 0.9.")
    if write_policy and write_policy.exists() and not policy:
        raise OlidError(
            f"{write_policy} exists, and its rules would be lost. Add --policy {write_policy} to "
            "keep them and change only the thresholds, or choose another name."
        )

    from olid_hf.cli.display import print_table
    from olid_hf.evaluation.answers import file_answers, model_answers, recorded_answers
    from olid_hf.evaluation.formatting import as_latex, as_markdown
    from olid_hf.evaluation.policies import policy_report
    from olid_hf.evaluation.report import FORMAT_VERSION, build_report, save_report, span_report
    from olid_hf.evaluation.report_tables import cross_corpus_table, report_tables
    from olid_hf.evaluation.request import (
        SPANS,
        ScoredSet,
        check_options,
        check_posts,
        check_targets,
        choose_head,
        corpus_set,
        heads_to_read,
        shared_heads,
    )
    from olid_hf.inference.classifier import Classifier
    from olid_hf.inference.policy import Policy, Thresholds
    from olid_hf.tables.labels import read_label_map, read_labelled, with_category_column

    base = Policy.from_file(policy) if policy else Policy(Thresholds())
    classifiers = {name: Classifier(name) for name in models}
    heads = shared_heads(classifiers.values())
    targets = check_targets(target_precision, target_recall)
    report_targets = {} if write_policy else targets
    has_threshold = bool(report_targets) or threshold is not None
    sets = {name: corpus_set(name, split, subtask, heads) for name in corpora}
    for posts in sets.values():
        check_options(posts.head, has_threshold, score_column, files)
    if data:
        file_head = choose_head(subtask, heads)
        check_options(file_head, has_threshold, score_column, files)
        layout: dict[str, Any] = {
            "sheet": sheet,
            "skip_rows": skip_rows,
            "no_header": no_header,
            "quotes": quotes,
        }
        rows = read_labelled(
            data,
            text_column,
            label_column,
            encoding,
            # A policy is judged on whatever the file labels, so it needs no particular category.
            subtask=None if has_policy and not file_head.exclusive else file_head.name,
            needs_text=bool(models),
            heads=heads_to_read(file_head, heads, with_categories=has_policy),
            label_map=read_label_map(label_map or ()),
            **layout,
        )
        if has_policy:
            categories = classifiers[models[0]].categories
            rows = with_category_column(rows, categories, data, encoding, **layout)
        sets = {data.name: ScoredSet(str(data), rows, file_head)}

    # Files are read before any model runs, so that a fault in one shows at once.
    reading, given = (prediction_encoding, prediction_column, score_column), {}
    for name, posts in sets.items():
        for warning in check_posts(posts, classifiers):
            typer.echo(warning, err=True)
        if head := posts.head:
            # One file holds the predictions for every corpus, so the others' ids are no fault.
            others = [{"id": row["id"]} for x in sets if x != name for row in sets[x].rows]
            given[name] = [file_answers(x, posts.rows + others, head, *reading) for x in files]
            given[name] += [recorded_answers(x, head, posts.part) for x in recorded]

    reports = {}
    for name, posts in sets.items():
        head, systems = posts.head, []
        report: dict[str, Any] = {"format_version": FORMAT_VERSION, "subtask": SPANS}
        if head:
            systems = [model_answers(classifiers[x], x, posts.rows, head) for x in models]
            systems += given[name]
            report = build_report(posts.rows, head, systems, report_targets, mistakes, threshold)
        # Spans are scored too where the posts have them, unless --subtask names a head.
        span_models = {x: one for x, one in classifiers.items() if not head or one.marks_words}
        if span_models and not (head and subtask) and any("spans" in row for row in posts.rows):
            report["spans"] = span_report(posts.rows, span_models)
        if has_policy:
            outcome = policy_report(classifiers[models[0]], base, posts.rows, write_policy, targets)
            report["policy"] = {"name": str(write_policy or policy), **outcome}

        reports[name] = report
        folder = output and (output / name if len(sets) > 1 else output)
        written = save_report(report, posts.rows, systems, folder) if folder else []
        if len(sets) == 1 and table_format == "text":
            for table in report_tables(report, posts.title):
                print_table(table)
        if written:
            typer.echo(f"Wrote {', '.join(written)} in {folder}.", err=True)

    if table_format != "text":
        as_text = as_latex if table_format == "latex" else as_markdown
        typer.echo(as_text(cross_corpus_table(reports)))
    elif len(sets) > 1:
        print_table(cross_corpus_table(reports).without_empty_columns())


def audit(
    model: Annotated[
        str, typer.Option(help="A checkpoint's folder or Hub id.", show_default="default")
    ] = DEFAULT_MODEL,
    output: Annotated[
        Path | None, typer.Option(help="A folder for audit.json and audit.png.", file_okay=False)
    ] = None,
    split: Annotated[
        Literal["report", "development"],
        typer.Option(help="Choose between models on development, and publish report."),
    ] = "report",
    data: Annotated[
        Path | None,
        typer.Option(
            "--data", "--input", help="Disguise the posts of this labelled file, not OLID's."
        ),
    ] = None,
    text_column: Annotated[str | None, typer.Option(help="The posts' column in --data.")] = None,
    label_column: Annotated[str | None, typer.Option(help="The labels' column in --data.")] = None,
    label_map: Annotated[list[str] | None, typer.Option(help=LABEL_MAP_HELP)] = None,
    encoding: Annotated[str, typer.Option(help="The encoding of --data.")] = "utf-8",
    sheet: Annotated[str | None, typer.Option(help=SHEET_HELP)] = None,
    skip_rows: Annotated[int, typer.Option(help=SKIP_ROWS_HELP)] = 0,
    no_header: Annotated[bool, typer.Option("--no-header", help=NO_HEADER_HELP)] = False,
    quotes: Annotated[Quotes | None, typer.Option(help=QUOTES_HELP)] = None,
) -> None:
    """Measure whether a model flags people for who they are, and whether disguises fool it."""
    _check_file_options(data, text_column, label_column, label_map)

    from olid_hf.cli.display import print_table
    from olid_hf.evaluation.audit import audit_model, audit_tables
    from olid_hf.evaluation.report import can_draw
    from olid_hf.saving import write_json
    from olid_hf.tables.labels import read_label_map, read_labelled

    posts = None
    if data:
        rows = read_labelled(
            data,
            text_column,
            label_column,
            encoding,
            subtask="a",
            label_map=read_label_map(label_map or ()),
            sheet=sheet,
            skip_rows=skip_rows,
            no_header=no_header,
            quotes=quotes,
        )
        posts = data.name, rows
    report = audit_model(model, split, posts)
    for table in audit_tables(report):
        print_table(table)
    if not output:
        return
    # An earlier audit's picture would pass for this one's.
    (output / "audit.png").unlink(missing_ok=True)
    if is_drawn := can_draw():
        from olid_hf.evaluation.figures import save_audit_figure

        save_audit_figure(report, output / "audit.png")
    write_json(output / "audit.json", report)
    typer.echo(f"Wrote audit.json{' and audit.png' * is_drawn} in {output}.", err=True)


def _check_file_options(data: Path | None, *options: Any) -> None:
    if any(options) and not data:
        raise OlidError(
            "--text-column, --label-column and --label-map describe a file. Give it with --data."
        )
