"""The README's table: test macro-F1 beside the papers and the peers."""

from olid_hf.evaluation.committed import PEER, Records
from olid_hf.evaluation.published import PAPER_1, PAPER_2, WINNERS_2019
from olid_hf.publishing.cells import figure
from olid_hf.publishing.markdown import table
from olid_hf.tasks import LEVELS


def headline_table(records: Records, peer: Records) -> str:
    systems = records | peer

    def ours(name: str) -> dict[str, float]:
        return {
            level: record["test"]["macro_f1"]
            for level, record in systems.get(name, {}).items()
            if record["test"]
        }

    rows = {
        "Default model": ours("default"),
        "Its teachers, voting": ours("teacher"),
        "BERT-base": ours("bert"),
        "Paper 1, here": ours("double-attention"),
        "Paper 1, as published": {one.level: one.test for one in PAPER_1 if one.test},
        "Paper 2, here": {
            one.level: ours(one.recipe)[one.level] for one in PAPER_2 if one.level in ours(one.recipe)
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
