"""What a card says of using a model: its labels, how to load it, what for, and its limits."""

from olid_hf.evaluation.saved_records import Record, Run, any_level, is_olid
from olid_hf.heads import LABELS, MEANINGS, QUESTIONS
from olid_hf.publishing.markdown import bullets, table

PLACEHOLDER = '"path/to/checkpoint"'
_PIPELINE = f"""```python
from transformers import pipeline

import olid_hf  # registers the model's classes

classify = pipeline("text-classification", model={PLACEHOLDER})
print(classify("What a lovely day"))
```"""
_CLASSIFIER = """```python
import olid_hf

print(olid_hf.Classifier().predict(["What a lovely day"]))
```"""
RUN_USE = (
    f"Give the model's folder or Hub id.\n\n{_PIPELINE}\n\n"
    "A copy that `olid-hf push` uploaded also loads without `olid_hf`, given "
    "`trust_remote_code=True`."
)
BUILT_IN_USE = (
    f"It ships in the `olid-hf` package, and runs offline without torch.\n\n{_CLASSIFIER}\n\n"
    "It is an ordinary transformers checkpoint too. A pipeline shows level A.\n\n"
    + _PIPELINE.replace(PLACEHOLDER, "olid_hf.DEFAULT_MODEL")
)
RECIPE_USE = (
    "The weights are not published. Train them as shown under Training, then give the run's "
    f"folder.\n\n{_PIPELINE}"
)
INTENDED_USE = (
    "Research, and sorting posts for a person to review. Do not let it sanction anyone by itself. "
    "Before you rely on it, score it on your own labelled posts with `olid-hf evaluate`."
)
FOR_COMPARISON = "Comparison with the other systems. It is scored, and leaves no checkpoint."


def labels(run: Run) -> str:
    rows = [
        [level.upper(), QUESTIONS[level], ", ".join(f"{x} ({MEANINGS[x]})" for x in LABELS[level])]
        for level in run
    ]
    return table(["Level", "Question", "Labels"], rows)


def limits(run: Run, audit: Record | None) -> str:
    found = ["Its labels mean what they meant in its training file, for posts like those."]
    if is_olid(any_level(run)):
        found = [
            "English only. It learned from tweets, many of them on US politics, and other posts "
            "will score differently.",
            "OLID counts any profanity as offensive, friendly or not: OFF does not mean hateful.",
        ]
    found.append(
        "It reads one post, without the conversation: quotation, irony and reclaimed slurs can "
        "mislead it."
    )
    if set(run) != {"a"}:
        found.append("Level B applies only to offensive posts, and level C only to targeted ones.")
    if "a" in run:
        found.append(
            "It may flag a post merely for naming a group, or miss hate that is politely worded or "
            f"disguised. {'The audit below' if audit else '`olid-hf audit`'} measures how often."
        )
    return bullets(found)
