"""`python -m benchmarks [STEP]...`: measure, save the records, and rewrite the pages' tables."""

import argparse
import sys

from benchmarks import accuracy, languages, level_b, long_posts, olid, policies, service, speed
from benchmarks.measures import describe_machine
from benchmarks.pages import RECORDS, write_pages
from olid_hf import OlidError
from olid_hf.inference.checkpoint import BUILT_IN, locate, model_sha256
from olid_hf.saving import write_json

# What measures each, and the built-in models that it is run on.
OF_MODELS = {
    "policies": (policies.choose_policies, ["default"]),  # first, since the others apply them
    "accuracy": (accuracy.measure_accuracy, ["default", "fast"]),
    "categories": (accuracy.measure_categories, ["default", "fast"]),
    "other_languages": (accuracy.measure_other_languages, ["default"]),
    "unread_languages": (languages.measure_languages, ["default"]),
    "long_posts": (long_posts.measure_long_posts, ["default", "fast"]),
    "faithfulness": (accuracy.measure_faithfulness, ["default"]),
    "fine_tuning": (accuracy.measure_fine_tuning, ["fast"]),
    "cost": (speed.measure_cost, ["default", "fast"]),
    "long_cost": (speed.measure_long_cost, ["default"]),
    "scale": (speed.measure_scale, ["fast"]),
    "service": (service.measure_service, ["default", "fast"]),
}
OF_OTHERS = {
    "toxic_bert": accuracy.score_toxic_bert,
    "profanity_check": olid.score_profanity_check,
    "level_b": level_b.measure_level_b,
}
STEPS = [*OF_MODELS, *OF_OTHERS, "pages"]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "steps", nargs="*", help=f"of {', '.join(STEPS)}; by default the models' own"
    )
    parser.add_argument("--model", nargs="+", choices=BUILT_IN, default=BUILT_IN)
    options = parser.parse_args()
    steps = options.steps or [*OF_MODELS]
    if unknown := {*steps} - {*STEPS}:
        parser.error(f"There is no step {min(unknown)!r}. Choose from: {', '.join(STEPS)}.")
    for name in (name for name in OF_MODELS if name in steps):
        measure, models = OF_MODELS[name]
        for model in (model for model in models if model in options.model):
            print(f"Measuring {name}, for {model}.", file=sys.stderr)
            setting = {"machine": describe_machine(), "model_sha256": model_sha256(locate(model))}
            write_json(RECORDS / model / f"{name}.json", setting | measure(model))
    for name in (name for name in OF_OTHERS if name in steps):
        write_json(RECORDS / f"{name}.json", OF_OTHERS[name]())
    write_json(RECORDS / "comparisons.json", olid.comparisons())
    write_pages()


if __name__ == "__main__":
    try:
        main()
    except OlidError as error:
        sys.exit(f"Error: {error}")
