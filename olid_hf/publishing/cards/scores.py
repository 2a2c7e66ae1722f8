"""What a card says of a model's scores and of its audit."""

from collections.abc import Collection

from olid_hf.evaluation.audit_tables import audit_tables
from olid_hf.evaluation.saved_records import Record, Run, any_level, has_every_fold, is_student
from olid_hf.evaluation.text_table import class_table
from olid_hf.publishing import formats
from olid_hf.publishing.markdown import blocks, listing, table, titled_table


def results(run: Run, pictures: Collection[str]) -> str:
    if any_level(run)["quick"]:
        return "This was a quick run, to try the plumbing. Its scores mean nothing."
    header = ["Level", "Held-out macro-F1", "Held-out accuracy", "Test macro-F1", "Test accuracy"]
    rows = [
        [
            level.upper(),
            *(formats.macro_f1(record["cv"]), formats.accuracy(record["cv"])),
            *(formats.macro_f1(record["test"]), formats.accuracy(record["test"])),
        ]
        for level, record in run.items()
    ]
    by_class = (_classes(level, record, pictures) for level, record in run.items())
    return blocks(table(header, rows), _method(run), *by_class)


def _method(run: Run) -> str:
    record = any_level(run)
    sentences = [
        f"Held-out figures score training posts by a fit that did not see them, over {_folds(run)}."
    ]
    if is_student(record):
        sentences.append("Nor did that fit's teachers. This model is one more fit, on all folds.")
    elif record["test"] and record["fits"] > 1:
        sentences.append("On the test set, the fits vote.")
    if set(run) != {"a"}:
        sentences.append("Each level is scored with the levels above it given.")
    return " ".join([*sentences, "Brackets hold 95% bootstrap intervals."])


def _folds(run: Run) -> str:
    wording = {
        level.upper(): formats.folds(record) + ("" if has_every_fold(record) else " of five")
        for level, record in run.items()
    }
    if len(set(wording.values())) == 1:
        return min(wording.values())
    return listing(f"{folds} on {level}" for level, folds in wording.items())


def _classes(level: str, record: Record, pictures: Collection[str]) -> str:
    picture = f"confusion-{level}.png"
    title = f"Level {level.upper()}, {'test set' if record['test'] else 'held-out posts'}"
    return blocks(
        titled_table(class_table(title, record["test"] or record["cv"])),
        f"![Confusion matrix]({picture})" if picture in pictures else "",
    )


def audit(report: Record, record: Record, pictures: Collection[str]) -> str:
    return blocks(
        f"From `olid-hf audit --split {report['split']}`: does the model flag people for who they "
        "are, and does it survive the ways that people type?",
        "Training saw none of these sentences. It did see these kinds of disguise, on other posts, "
        "so a new kind may do worse."
        if is_student(record)
        else "",
        "![The audit as bars](audit.png)" if "audit.png" in pictures else "",
        *map(titled_table, audit_tables(report)),
    )
