"""What a card says of how a model was made, and from whose work."""

from olid_hf.evaluation.published import PAPERS
from olid_hf.evaluation.saved_records import Record, Run, any_level, is_olid, is_student
from olid_hf.evaluation.text_table import printable
from olid_hf.publishing import formats
from olid_hf.publishing.markdown import blocks, bullets, escape, listing, table

_OLID = "[OLID](https://arxiv.org/abs/1902.09666) (Zampieri et al., 2019)"
# The files that scripts/build-default-model takes.
_CORPORA = {
    "tweeteval.parquet": "TweetEval (Barbieri et al., 2020)",
    "solid.parquet": "SOLID (Rosenthal et al., 2021), which is for research use",
}
_SETTINGS = {
    "learning_rate": "Learning rate",
    "batch_size": "Batch size",
    "dropout": "Dropout",
    "epochs": "Epochs",
}
_REPRODUCE_AFRESH = (
    "That skips a run whose record exists. To train afresh, add `--output` and a new folder; the "
    "run appears in its `runs/reproduce/`."
)
_COUNTERFACTUALS = (
    "Model-written, model-labelled sentences that name groups under both labels, so that naming a "
    "group does not decide the label."
)


def training(run: Run) -> str:
    # A model with three heads has three records of the one training.
    levels: dict[tuple[str, ...], list[str]] = {}
    for level, record in run.items():
        facts = (
            *_settings(record),
            str(record["seed"]),
            formats.duration(record),
            record["hardware"],
        )
        levels.setdefault(facts, []).append(level.upper())
    commands = "\n".join(dict.fromkeys(printable(record["command"]) for record in run.values()))
    versions = ", ".join(f"{name} {number}" for name, number in any_level(run)["versions"].items())
    return blocks(
        f"```sh\n{commands}\n```",
        _REPRODUCE_AFRESH if commands.startswith("olid-hf reproduce") else "",
        table(
            ["Level", *_SETTINGS.values(), "Seed", "Time", "Hardware"],
            [[", ".join(names), *facts] for facts, names in levels.items()],
        ),
        f"Versions: {escape(versions)}.",
    )


def _settings(record: Record) -> list[str]:
    settings = record["settings"]
    if search := record.get("search"):
        settings = settings | search[0] | {"patience": 0}
    shown = {key: "" if settings.get(key) is None else f"{settings[key]:g}" for key in _SETTINGS}
    if settings.get("patience"):
        shown["epochs"] += " at most"
    return list(shown.values())


def sources(record: Record) -> str:
    settings, vectors = record["settings"], record["vectors"] or {}
    # A vote of several runs owes whatever its members do.
    members = settings.get("members", [settings])
    words = [vectors.get("words") or settings.get("vectors")]
    names = {
        "Built on": record["encoders"],
        "Distilled from teachers built on": record.get("teachers", []),
        "Its first embeddings come from" if is_student(record) else "Word vectors from": words,
        "Emoji vectors from": ["emoji2vec (Eisner et al., 2016)"] if vectors.get("emoji") else [],
        "Unlabelled text from": [
            _CORPORA.get(name, name) for one in members for name in one.get("unlabelled", [])
        ],
    }
    return bullets(
        [
            _data(record),
            *(f"{x} is {paper}." for x, paper in PAPERS.items() if x in record["description"]),
            _start(settings.get("start_from")),
            *(
                f"{what} {listing(map(escape, dict.fromkeys(found)))}."
                for what, found in names.items()
                if any(found)
            ),
            _COUNTERFACTUALS if any(one.get("counterfactuals") for one in members) else "",
        ]
    )


def _data(record: Record) -> str:
    if is_olid(record):
        return (
            f"{_OLID}: English tweets, labelled by crowd workers. Its authors ask for a citation, "
            "and state no licence."
        )
    return f"{record['data']['rows']:,} labelled posts from {escape(record['data']['name'])}."


def _start(checkpoint: str | None) -> str:
    if checkpoint == "olid_hf.DEFAULT_MODEL":
        return f"Adapted from the default model, which is English only and learned from {_OLID}."
    return f"Adapted from {escape(checkpoint)}." if checkpoint else ""
