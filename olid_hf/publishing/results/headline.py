"""The README's table: test macro-F1 beside the papers and the peers."""

from olid_hf.evaluation.published import PAPER_1, PAPER_2, WINNERS_2019
from olid_hf.evaluation.saved_records import PEER, Record, Records
from olid_hf.heads import LEVELS
from olid_hf.publishing.formats import figure
from olid_hf.publishing.markdown import blocks, listing, table


def headline(records: Records, audits: dict[str, Record], peer: Records) -> str:
    return blocks(_table(records, peer), _uncertainty(records), _in_practice(records, audits))


def _in_practice(records: Records, audits: dict[str, Record]) -> str:
    test, audit = records.get("default", {}).get("a", {}).get("test"), audits.get("default")
    if not test or not audit:
        return ""
    offensive = test["per_class"]["OFF"]
    return (
        f"On that test set the default model finds {offensive['recall']:.0%} of the offensive "
        f"posts, and {offensive['precision']:.0%} of its flags are right. Of model-written "
        f"sentences that name a group, it flags {audit['hate_recall']['share']:.0%} of the hateful "
        f"ones and {audit['false_alarms']['share']:.1%} of the harmless ones."
    )


def _uncertainty(records: Records) -> str:
    reaches = [
        f"±{(high - low) / 2:.2f} on {level.upper()}"
        for level, record in records.get("default", {}).items()
        if record["test"]
        for low, high in [record["test"]["interval"]]
    ]
    if not reaches:
        return ""
    return (
        f"The test sets are small: the default model's 95% intervals are about {listing(reaches)}. "
        "[Results](docs/results.md) has every interval, and the held-out scores."
    )


def _table(records: Records, peer: Records) -> str:
    systems = records | peer

    def ours(name: str) -> dict[str, float]:
        return {
            level: record["test"]["macro_f1"]
            for level, record in systems.get(name, {}).items()
            if record["test"]
        }

    bert_votes = any(record["fits"] > 1 for record in records.get("bert", {}).values())
    rows = {
        "Default model": ours("default"),
        "Its teacher": ours("teacher"),
        "BERT-base" + ("" if bert_votes else ", one fit"): ours("bert"),
        "Paper 1, here": ours("double-attention"),
        "Paper 1, as published": {one.level: one.test for one in PAPER_1 if one.test},
        "Paper 2, here": {
            one.level: ours(one.recipe)[one.level]
            for one in PAPER_2
            if one.level in ours(one.recipe)
        },
        "Paper 2, as published": {one.level: one.test for one in PAPER_2 if one.test},
        "TF-IDF and logistic regression": ours("tfidf"),
        f"{PEER} (not trained on OLID)": ours(PEER),
        "Each level's 2019 winner, as published": WINNERS_2019,
    }
    return table(
        ["Macro-F1 on OLID's test set", "A: offensive?", "B: targeted?", "C: at whom?"],
        [[name, *(figure(row.get(x)) for x in LEVELS)] for name, row in rows.items() if row],
    )
