"""The results page's part on the default model, its teachers and BERT."""

from statistics import mean

from olid_hf.evaluation import published
from olid_hf.evaluation.saved_records import Record, Records, any_level
from olid_hf.heads import LEVELS
from olid_hf.publishing import formats
from olid_hf.publishing.markdown import blocks, bullets, escape, listing, section, table
from olid_hf.publishing.results import verdicts
from olid_hf.publishing.results.score_tables import by_level, link


def encoder_sections(records: Records, audits: dict[str, Record]) -> str:
    return blocks(
        section("## The default model, its teachers and BERT", _scores(records)),
        section("### Against their targets", _targets(records)),
        section("### Audits", _audits(audits)),
    )


def _teachers(records: Records) -> list[str]:
    return [name for name in records if name == "teacher" or name.startswith("hierarchical")]


def _scores(records: Records) -> str:
    teachers = _teachers(records)[::-1]
    scores = by_level(["default", *teachers, "bert"], records)
    winners = " / ".join(map(formats.figure, published.WINNERS_2019.values()))
    built_on = (
        f"`{name}`, which the default model learned from, is built on {encoders}."
        if name == "teacher"
        else f"`{name}` is {encoders} with a head for each level."
        for name in teachers
        for encoders in [listing(map(escape, any_level(records[name])["encoders"]))]
    )
    return scores and blocks(
        scores,
        bullets(built_on),
        _same_folds(records),
        f"The best test scores of 2019 were {winners}, by a different team on each level.",
    )


def _same_folds(records: Records) -> str:
    """Folds differ by more than a student and its teacher do, so compare them on the same ones."""
    student, teacher = records.get("default"), records.get("teacher")
    if not student or not teacher or any_level(student)["fits"] >= any_level(teacher)["fits"]:
        return ""
    scored = any_level(student)
    figures = (mean(run["cv"]["fold_macro_f1"][: scored["fits"]]) for run in teacher.values())
    return (
        f"On the default model's {formats.folds(scored)} alone, the teacher scores "
        f"{' / '.join(map(formats.figure, figures))}. Where that beats its figure for all folds, "
        "the posts are easier than average, and flatter the default model by about as much."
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
                rows.append([link(name), split, *(outcomes.get(level, "") for level in LEVELS)])
    note = "The teacher here has the best mean held-out score of those with the most fits."
    return blocks(
        table(["System", "Scored on", *(f"Target on {x.upper()}" for x in LEVELS)], rows),
        note if len(_teachers(records)) > 1 else "",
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
        "out of training. The default model trained on the same kinds of disguise, applied to "
        "other posts. The cards have the intervals, each group, and the other disguises."
    )
    return blocks(table(["Measure", "Target", *map(link, audits)], rows), note) if audits else ""
