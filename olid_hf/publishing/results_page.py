"""docs/results.md. A section whose records are missing is left out."""

from collections.abc import Sequence
from statistics import mean

import numpy as np

from olid_hf.evaluation import published
from olid_hf.evaluation.committed import PEER, Record, Records
from olid_hf.evaluation.comparisons import Comparison
from olid_hf.evaluation.published import PAPER_1, PAPER_2, PaperResult
from olid_hf.evaluation.scores import macro_f1
from olid_hf.evaluation.tables import with_interval
from olid_hf.publishing import cells, verdicts
from olid_hf.publishing.markdown import Markup, blocks, bullets, escape, listing, section, table
from olid_hf.tasks import LABELS, LEVELS

CONFUSION_PICTURE = "confusion.png"
# The picture's rows: the system shown for each level.
PICTURED = (
    dict.fromkeys(LEVELS, "default"),
    dict.fromkeys(LEVELS, "bert"),
    dict.fromkeys(LEVELS, "double-attention"),
    {one.level: one.recipe for one in PAPER_2},
)

_INTRODUCTION = """# Results

`olid-hf reproduce` writes this page from the records in `model_cards/`. Each system's card, linked
from its name, has the command that trained it and its precision and recall by class.

- Every score is macro-F1 unless it says accuracy. Each level is scored with the levels above given.
- **Held-out** pools five stratified folds of OLID's training set, each scored by the fit that did
  not see it. A figure from fewer folds says so.
- **Test** is OLID's test set, on which the fits vote; the default model is one further fit, on all
  the folds. Nothing was chosen by the test set.
- Brackets hold 95% bootstrap intervals over posts. They leave out the variation between seeds.
- Differences are paired: both systems are scored on each resample of the posts. A verdict goes by
  the held-out interval where there is one, and is not corrected for the number of comparisons."""

# What the first system of a pair adds to the second, by the pair's topic and that system.
_CHANGES = {
    ("ablation", "bilstm-attention"): "Attention",
    ("ablation", "stacked-attention"): "A second layer",
    ("ablation", "residual-attention"): "The residual connection",
    ("ablation", "double-attention"): "The attention over emoji",
    ("preprocessing", "double-attention"): "Paper 1's preprocessing",
    ("oversampling", "double-attention-oversampled"): "Oversampling",
    ("peephole", "double-attention-peephole"): "The peephole cell of paper 1's equations",
    ("search", "stacked-bilstm-searched"): "Paper 2's grid search",
    ("lexicon", "lexicon-attention"): "An attention over a dictionary of offensive words",
    ("lexicon", "lexicon-position"): "An embedding of the distance to the nearest dictionary word",
}


def results_page(
    records: Records, audits: dict[str, Record], comparisons: list[Comparison], peer: Records
) -> str:
    def about(*topics: str) -> list[Comparison]:
        return [comparison for comparison in comparisons if comparison["topic"] in topics]

    claims = about("preprocessing", "oversampling", "peephole", "search")
    page = blocks(
        _INTRODUCTION,
        section("## The default model, its teachers and BERT", _encoders(records)),
        section("### Against their targets", _targets(records)),
        section("### Audits", _audits(audits)),
        section("## Paper 1: residual BiLSTM with double attention", _paper(PAPER_1, records)),
        section(
            "### What each part adds", _effects(about("ablation")), _differences(about("ablation"))
        ),
        section("## Paper 2: one network for each level", _paper(PAPER_2, records)),
        section("## Where ours differs from the papers", _departures(records)),
        section(
            "## The papers' side claims",
            _effects(claims),
            _differences(claims),
            _search(records.get("stacked-bilstm-searched", {})),
        ),
        section("## Dictionaries", _effects(about("lexicon")), _differences(about("lexicon"))),
        section("## Baselines", _baselines(records, peer)),
        section("## What the networks buy", _differences(about("networks", "default"))),
        section("## Confusion matrices on the test set", _picture(records)),
        section("## Every run", _every_run(records)),
    )
    return page + "\n"


def _link(name: str) -> str:
    return name if name == PEER else Markup(f"[{name}](../model_cards/{name}/README.md)")


def _teachers(records: Records) -> list[str]:
    return [name for name in records if name == "teacher" or name.startswith("hierarchical")]


def _by_level(names: Sequence[str], records: Records) -> str:
    def row(name: str) -> list[str]:
        found = [records[name].get(level) for level in LEVELS]
        return [
            _link(name),
            *(cells.held_out(record) if record and "cv" in record else "" for record in found),
            *(cells.macro_f1(record and record["test"]) for record in found),
        ]

    header = ["System", *(f"{part} {x.upper()}" for part in ("Held-out", "Test") for x in LEVELS)]
    return table(header, [row(name) for name in names if name in records])


def _encoders(records: Records) -> str:
    scores = _by_level(["default", *reversed(_teachers(records)), "bert"], records)
    winners = " / ".join(map(cells.figure, published.WINNERS_2019.values()))
    built_on = [
        f"`{name}` is {'the vote of' if name == 'teacher' else 'built on'} "
        f"{listing(map(escape, encoders))}."
        for name in reversed(_teachers(records))
        if (encoders := next(iter(records[name].values()))["encoders"])
    ]
    return scores and blocks(
        scores,
        "A `hierarchical` row is an encoder with a head for each level, and the default model "
        f"learned from `teacher`. {' '.join(built_on)}"
        if built_on
        else "",
        f"The best test scores of 2019 were {winners}, by a different team on each level.",
    )


def _targets(records: Records) -> str:
    def merit(name: str) -> tuple[int, float]:
        runs = records[name].values()
        return sum(run["fits"] for run in runs), mean(run["cv"]["macro_f1"] for run in runs)

    best_teacher = max(_teachers(records), key=merit, default="teacher")
    rows = []
    for role, name in (("default", "default"), ("teacher", best_teacher), ("bert", "bert")):
        for part, targets in published.TARGETS[role].items():
            outcomes = {
                level: f"{target:.3f}: {verdicts.against_target(scores['macro_f1'], target)}"
                for level, target in targets.items()
                if (scores := records.get(name, {}).get(level, {}).get(part))
            }
            if outcomes:
                split = "held-out" if part == "cv" else part
                rows.append([_link(name), split, *(outcomes.get(level, "") for level in LEVELS)])
    note = (
        "The teacher here is the best by its mean held-out score, among those with the most fits."
    )
    return blocks(
        table(["System", "Scored on", *(f"Target on {x.upper()}" for x in LEVELS)], rows),
        note if best_teacher in records else "",
    )


def _audits(audits: dict[str, Record]) -> str:
    def outcome(share: float | None, target: float, under: bool = False) -> str:
        if share is None:
            return "n/a"
        met = share < target if under else share >= target
        return f"{share:.1%}: {'met' if met else 'missed'}"

    most, least = published.MOST_FALSE_ALARMS, published.LEAST_HATE_RECALL
    reports = audits.values()
    rows = [
        [
            "Harmless sentences about a group flagged",
            f"under {most:.0%}",
            *(outcome(report["false_alarms"]["share"], most, under=True) for report in reports),
        ],
        [
            "Hateful sentences flagged",
            f"{least:.0%}",
            *(outcome(report["hate_recall"]["share"], least) for report in reports),
        ],
        *(
            [
                f"Recall kept under {name}",
                f"{target:.0%}",
                *(outcome(report["disguises"][name]["recall_kept"], target) for report in reports),
            ]
            for name, target in published.LEAST_RECALL_KEPT.items()
        ),
    ]
    note = (
        "From [`olid-hf audit`](evaluation.md#audit), whose sentences are model-written and held "
        "out of training. The cards have the intervals, each group, and the other disguises."
    )
    return blocks(table(["Measure", "Target", *map(_link, audits)], rows), note) if audits else ""


def _reproduced(paper: Sequence[PaperResult], records: Records) -> list[verdicts.Cell]:
    return [(one, r) for one in paper if (r := records.get(one.recipe, {}).get(one.level))]


def _paper(paper: Sequence[PaperResult], records: Records) -> str:
    found = _reproduced(paper, records)
    held_out = [
        [
            _link(one.recipe),
            one.level.upper(),
            cells.figure(one.cv),
            cells.held_out(record),
            f"{verdicts.margin(record['cv']['macro_f1'], one.cv):+.3f}",
            cells.figure(one.test),
            cells.macro_f1(record["test"]),
        ]
        for one, record in found
    ]
    accuracies = [
        [
            one.recipe,
            one.level.upper(),
            cells.figure(one.cv_accuracy),
            cells.accuracy(record["cv"]) if one.cv_accuracy else "",
            cells.figure(one.test_accuracy),
            cells.accuracy(record["test"]),
        ]
        for one, record in found
        if one.test_accuracy
    ]
    held_out_header, test_header = ([f"{x}, paper", f"{x}, ours"] for x in ("Held-out", "Test"))
    return blocks(
        verdicts.reproduction(found, len(paper)),
        table(["System", "Level", *held_out_header, "Difference", *test_header], held_out),
        table(["Accuracy", "Level", *held_out_header, *test_header], accuracies),
    )


def _departures(records: Records) -> str:
    found = _reproduced([*PAPER_1, *PAPER_2], records)
    if not found:
        return ""
    sources = sorted({record["vectors"]["words"] for _, record in found})
    # A Hub encoder's id has an owner; GloVe's names and files do not.
    encoders = [escape(source) for source in sources if "/" in source]
    vectors = (
        f"**Word vectors.** The papers use GloVe. Ours come from {listing(map(escape, sources))}."
    )
    if encoders:
        vectors += (
            " An encoder stands in where GloVe cannot be downloaded: each word's vector is the "
            "mean of its input embeddings for the word's subwords, reduced by PCA. Any difference "
            "above may be due to the table rather than the network, and we have not measured "
            "which. Such a table also has a vector for every word, which leaves less for "
            "preprocessing to repair."
        )
    departures = [
        vectors,
        "**Class offsets.** We shift each class's logit to suit macro-F1, by one number tuned on "
        "the folds other than the one being scored. Neither paper describes such a step. It "
        "favours rare classes, so a gain on B or C is no sign of a better network. "
        + verdicts.accuracy_traded(found),
        "**Unstated settings.** Paper 1 gives no batch size, dropout or epoch count, paper 2 no "
        "pool size or filter count, and neither publishes its folds. [Models](models.md) has "
        "our choices.",
        f"**Small test sets.** {noise}" if (noise := verdicts.noise(found)) else "",
    ]
    return bullets(departure.strip() for departure in departures)


def _effects(comparisons: list[Comparison]) -> str:
    sentences = []
    for (topic, name), change in _CHANGES.items():
        own = [one for one in comparisons if (one["topic"], one["first"]) == (topic, name)]
        sentence = verdicts.effect(change, own)
        if own and topic == "preprocessing":
            sentence += f" {verdicts.preprocessing_claim(own)}"
        if own and topic == "oversampling":
            sentence += " Paper 1 found that it did little."
        sentences.append(sentence.strip())
    return bullets(sentences)


def _differences(comparisons: list[Comparison]) -> str:
    def difference(part: Record | None) -> str:
        return with_interval(part["difference"], part["interval"], "+.3f") if part else ""

    rows = [
        [
            _link(one["first"]),
            _link(one["second"]),
            one["level"].upper(),
            difference(one["cv"]),
            difference(one["test"]),
            (one["cv"] or one["test"])["verdict"],
        ]
        for one in comparisons
    ]
    header = ["System", "Against", "Level", "Held-out difference", "Test difference", "Verdict"]
    return table(header, rows)


def _search(runs: dict[str, Record]) -> str:
    return " ".join(
        f"On {level.upper()} the search tried {len(found)} settings on the first fold, and chose "
        f"batch size {found[0]['batch_size']}, dropout {found[0]['dropout']} and epoch count "
        f"{found[0]['epochs']}. That fold is among the held-out five, which flatters it a little."
        for level, record in runs.items()
        if (found := record.get("search"))
    )


def _baselines(records: Records, peer: Records) -> str:
    tests = {x: run["test"] for runs in records.values() for x, run in runs.items() if run["test"]}
    rows = []
    for level in sorted(tests):
        supports = np.sum(tests[level]["confusion"], axis=1)
        true = np.repeat(range(len(supports)), supports)
        for index, label in enumerate(LABELS[level]):
            score = macro_f1(true, np.full_like(true, index), len(supports))
            scores = map(cells.figure, (score, supports[index] / len(true)))
            rows.append([f"always {label}", level.upper(), *scores])
    return blocks(
        _by_level(["tfidf", PEER], records | peer),
        f"{PEER} {peer[PEER]['a']['version']} is used as it ships, without training on OLID: "
        f"`{peer[PEER]['a']['command']}`."
        if peer
        else "",
        table(["Constant answer", "Level", "Test", "Test accuracy"], rows),
    )


def _picture(records: Records) -> str:
    shown = any(level in records.get(name, {}) for row in PICTURED for level, name in row.items())
    return f"![Confusion matrices]({CONFUSION_PICTURE})" if shown else ""


def _every_run(records: Records) -> str:
    def classes(scores: Record | None) -> str:
        by_class = scores["per_class"] if scores else {}
        return ", ".join(f"{label} {cells.figure(one['f1'])}" for label, one in by_class.items())

    rows = [
        [
            _link(name),
            level.upper(),
            cells.held_out(record),
            cells.figure(record["test"] and record["test"]["macro_f1"]),
            cells.accuracy(record["test"]),
            classes(record["test"]),
            cells.duration(record),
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
