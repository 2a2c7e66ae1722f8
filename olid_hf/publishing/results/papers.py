"""The results page's part on the two papers: their tables, their claims and their future work."""

from collections.abc import Sequence

from olid_hf.evaluation.comparisons import Comparison, about
from olid_hf.evaluation.published import PAPER_1, PAPER_2, PAPERS, PaperResult
from olid_hf.evaluation.saved_records import Record, Records
from olid_hf.publishing import formats
from olid_hf.publishing.markdown import blocks, bullets, escape, listing, section, table
from olid_hf.publishing.results import verdicts
from olid_hf.publishing.results.score_tables import differences, link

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


def paper_sections(records: Records, comparisons: list[Comparison]) -> str:
    def changes(*topics: str) -> str:
        found = about(comparisons, *topics)
        return blocks(_effects(found), differences(found))

    return blocks(
        section(
            "## Paper 1: residual BiLSTM with double attention", _paper("Paper 1", PAPER_1, records)
        ),
        section("### What each part adds", changes("ablation")),
        section("## Paper 2: one network for each level", _paper("Paper 2", PAPER_2, records)),
        section("## Where ours differs from the papers", _departures(records)),
        section(
            "## The papers' side claims",
            changes("preprocessing", "oversampling", "peephole", "search"),
            _search(records.get("stacked-bilstm-searched", {})),
        ),
        section("## Paper 1's future work: a dictionary", changes("lexicon")),
    )


def _reproduced(paper: Sequence[PaperResult], records: Records) -> list[verdicts.Cell]:
    return [(one, r) for one in paper if (r := records.get(one.recipe, {}).get(one.level))]


def _paper(name: str, paper: Sequence[PaperResult], records: Records) -> str:
    found = _reproduced(paper, records)
    if not found:
        return ""
    held_out = [
        [
            link(one.recipe),
            one.level.upper(),
            formats.figure(one.cv),
            formats.held_out(record),
            f"{verdicts.margin(record['cv']['macro_f1'], one.cv):+.3f}",
            formats.figure(one.test),
            formats.macro_f1(record["test"]),
        ]
        for one, record in found
    ]
    accuracies = [
        [
            one.recipe,
            one.level.upper(),
            formats.figure(one.cv_accuracy),
            formats.accuracy(record["cv"]) if one.cv_accuracy else "",
            formats.figure(one.test_accuracy),
            formats.accuracy(record["test"]),
        ]
        for one, record in found
        if one.test_accuracy
    ]
    held_out_header, test_header = ([f"{x}, paper", f"{x}, ours"] for x in ("Held-out", "Test"))
    return blocks(
        f"{name} is {PAPERS[name]}. {verdicts.reproduction(found, len(paper))}",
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
            " An encoder stands in for GloVe here: a word's vector is the mean of the encoder's "
            "input embeddings for its subwords, reduced by PCA. Any difference "
            "above may be due to the table rather than the network, and we have not measured "
            "which. Such a table also has a vector for every word, which leaves less for "
            "preprocessing to repair."
        )
    departures = [
        vectors,
        "**Class offsets.** We shift each class's logit to suit macro-F1, by one number tuned on "
        "the folds other than the one being scored. Neither paper describes such a step. It "
        "favours rare classes, so a gain on B or C need not mean a better network. "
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


def _search(runs: dict[str, Record]) -> str:
    return " ".join(
        f"On {level.upper()} the search tried {len(found)} settings on the first fold, and chose "
        f"batch size {found[0]['batch_size']}, dropout {found[0]['dropout']} and epoch count "
        f"{found[0]['epochs']}. That fold is one of the five scored, which flatters "
        "the held-out figure a little."
        for level, record in runs.items()
        if (found := record.get("search"))
    )
