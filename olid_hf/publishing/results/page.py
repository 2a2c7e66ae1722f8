"""docs/results.md. A section whose records are missing is left out."""

from olid_hf.evaluation.comparisons import Comparison
from olid_hf.evaluation.saved_records import Record, Records
from olid_hf.publishing import formats
from olid_hf.publishing.markdown import blocks, section, table
from olid_hf.publishing.results.baselines import baseline_sections
from olid_hf.publishing.results.encoders import encoder_sections
from olid_hf.publishing.results.papers import paper_sections
from olid_hf.publishing.results.picture import CONFUSION_PICTURE, confusion_grid
from olid_hf.publishing.results.score_tables import link

_INTRODUCTION = """# Results

`olid-hf reproduce` writes this page from the records in `model_cards/`. Each system's card, linked
from its name, has the command that trained it, its settings, and precision and recall by class.

- Every score is macro-F1 unless it says accuracy. Each level is scored with the levels above given.
- **Held-out** pools five stratified folds of OLID's training set, each scored by the fit that did
  not see it. A figure from fewer folds says so. Settings were chosen on these folds, which
  flatters them a little.
- **Test** is OLID's test set, on which the fits vote, however many there are. The default model is
  one further fit, on all the folds. Nothing was chosen by the test set.
- A target is a goal that this project set itself.
- Brackets hold 95% bootstrap intervals over posts. They leave out the variation between seeds.
- Differences are paired: both systems are scored on each resample of the posts. A verdict goes by
  the held-out interval where there is one, and is not corrected for the number of comparisons."""


def results_page(
    records: Records, audits: dict[str, Record], comparisons: list[Comparison], peer: Records
) -> str:
    picture = f"![Confusion matrices]({CONFUSION_PICTURE})" if confusion_grid(records) else ""
    page = blocks(
        _INTRODUCTION,
        encoder_sections(records, audits),
        paper_sections(records, comparisons),
        baseline_sections(records, peer, comparisons),
        section("## Confusion matrices on the test set", picture),
        section("## Every run", _every_run(records)),
    )
    return page + "\n"


def _every_run(records: Records) -> str:
    def classes(scores: Record | None) -> str:
        by_class = scores["per_class"] if scores else {}
        return ", ".join(f"{label} {formats.figure(one['f1'])}" for label, one in by_class.items())

    rows = [
        [
            link(name),
            level.upper(),
            formats.held_out(record),
            formats.macro_f1(record["test"]),
            formats.accuracy(record["test"]),
            classes(record["test"]),
            formats.duration(record),
            record["hardware"],
        ]
        for name, runs in records.items()
        for level, record in runs.items()
    ]
    header = ["System", "Level", "Held-out", "Test", "Test accuracy", "Test F1 by class"]
    runs = table([*header, "Training", "Hardware"], rows)
    return runs and blocks(
        runs,
        "Training is the wall-clock time of all fits. A model with three heads is trained once, "
        "and that time stands in each of its rows.",
    )
