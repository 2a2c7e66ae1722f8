import json

import pytest
from huggingface_hub import ModelCard
from PIL import Image
from simulated_records import add_pooled_run, add_record, write_comparisons

from olid_hf.errors import OlidError
from olid_hf.evaluation.audit import audit
from olid_hf.evaluation.published import PaperResult
from olid_hf.heads import CATEGORIES, OLID, Heads
from olid_hf.saving import write_json
from olid_hf.training.papers.reproduction import EXPERIMENTS
from reports import comparisons, verdicts
from reports.pages import generated_pages, write_pages


def page_of(root):
    write_comparisons(root)
    return generated_pages(root)[root / "docs" / "results.md"]


def audit_report(split):
    rows = [{"text": "you idiot", "subtask_a": "OFF"}]
    return audit(lambda texts: [True] * len(texts), rows, split) | {"posts": "OLID's test set"}


def test_every_experiment_gets_its_figures_a_card_and_its_comparisons(tmp_path):
    runs = [(recipe.name, level) for recipe, level in EXPERIMENTS]
    runs += [(name, level) for name in ("default", "teacher") for level in "abc"]
    records = {
        run: add_record(tmp_path, *run, skill=1 + index / 25) for index, run in enumerate(runs)
    }
    write_comparisons(tmp_path)
    write_pages(tmp_path)

    page = (tmp_path / "docs" / "results.md").read_text("utf-8")
    for (name, level), record in records.items():
        cv, test = (f"{record[part]['macro_f1']:.3f}" for part in ("cv", "test"))
        assert f"{name}/README.md) | {level.upper()} | {cv} | {test} (" in page
        assert test in ModelCard.load(tmp_path / "model_cards" / name / "README.md").text
    assert {one["topic"] for one in comparisons.read_comparisons(tmp_path)} == {*comparisons.PAIRS}
    assert "no record" not in page
    panels = json.loads(Image.open(tmp_path / "docs" / "confusion.png").info["Description"])
    assert panels[0][2][2] == records["default", "c"]["test"]["confusion"]


@pytest.mark.parametrize(
    ("skill", "verdict"), [(4, "helps"), (2, "makes no clear difference"), (0.5, "hurts")]
)
def test_a_verdict_follows_the_records(tmp_path, skill, verdict):
    add_record(tmp_path, "double-attention", "a", skill=2)
    add_record(tmp_path, "lexicon-attention", "a", skill=skill)
    assert f"dictionary of offensive words {verdict} on A." in page_of(tmp_path)


def test_a_papers_figures_are_also_given_without_offsets(tmp_path):
    record = add_record(tmp_path, "double-attention", "a")
    record["cv"]["macro_f1_without_offsets"] = 0.7
    record["test"]["macro_f1_without_offsets"] = 0.6
    write_json(tmp_path / "model_cards" / "double-attention" / "a.json", record)
    assert "| double-attention | A | 0.700 | -0.066 | 0.600 |" in page_of(tmp_path)


@pytest.mark.parametrize(("plain", "place"), [(2, "above"), (1.8, "within"), (0.5, "below")])
def test_the_papers_gain_from_preprocessing_is_placed_against_ours(tmp_path, plain, place):
    add_record(tmp_path, "double-attention", "a", skill=2)
    add_record(tmp_path, "double-attention-plain-text", "a", skill=plain)
    assert f"The paper's gain, +0.031, lies {place} our interval." in page_of(tmp_path)


def test_cells_are_judged_by_their_figures_as_printed():
    ours = {"level": 0.7496, "near": 0.740, "far": 0.739}
    cells = [(PaperResult(name, "a", 0.750), {"cv": {"macro_f1": x}}) for name, x in ours.items()]
    assert verdicts.reproduction(cells, published=5) == (
        "Our cross-validation is at or above the paper's in 1 of 3 rows. "
        "It is under by 0.01 or less for `near` on A. "
        "It is under by more than 0.01 for `far` on A. "
        "There is no record for 2 of the paper's 5 rows."
    )
    assert verdicts.against_target(0.7996, 0.8) == "met"
    assert verdicts.against_target(0.7994, 0.8) == "missed by 0.001"


@pytest.mark.parametrize(("fits", "words"), [(1, "one fold"), (2, "two folds")])
def test_fewer_folds_are_marked_and_compared_on_the_test_set_alone(tmp_path, fits, words):
    add_record(tmp_path, "double-attention", "a", skill=0.2)
    record = add_record(tmp_path, "bert", "a", skill=4, fits=fits)
    assert f"{record['cv']['macro_f1']:.3f}, {words}" in page_of(tmp_path)
    (comparison,) = comparisons.read_comparisons(tmp_path)
    assert (comparison["cv"], comparison["test"]["verdict"]) == (None, "better")


def test_the_vectors_are_named_and_an_encoders_are_explained(tmp_path):
    add_record(tmp_path, "bilstm", "a")
    assert "PCA" not in page_of(tmp_path)
    add_record(tmp_path, "bilstm", "a", vectors={"words": "some/encoder", "emoji": None})
    assert "Ours come from some/encoder. An encoder stands in" in page_of(tmp_path)


def test_what_must_not_be_published_is_left_out(tmp_path):
    empty = page_of(tmp_path)
    add_record(tmp_path, "bilstm", "a", quick=True)
    add_record(tmp_path, "bert", "a", data="mine.csv")
    write_json(tmp_path / "model_cards" / "default" / "audit.json", audit_report("development"))
    assert generated_pages(tmp_path) == {tmp_path / "docs" / "results.md": empty}


def test_a_comparison_lapses_when_one_of_its_records_changes(tmp_path):
    add_record(tmp_path, "double-attention", "a")
    add_record(tmp_path, "tfidf", "a", skill=1)
    write_comparisons(tmp_path)
    assert len(comparisons.read_comparisons(tmp_path)) == 1
    add_record(tmp_path, "tfidf", "a", skill=3)
    assert comparisons.read_comparisons(tmp_path) == []


def test_predictions_that_do_not_give_a_records_scores_are_refused(tmp_path):
    add_record(tmp_path, "double-attention", "a")
    record = add_record(tmp_path, "tfidf", "a")
    record["test"]["predictions"] = record["test"]["predictions"][::-1]
    write_json(tmp_path / "model_cards" / "tfidf" / "a.json", record)
    with pytest.raises(OlidError, match="tfidf's record for level a"):
        write_comparisons(tmp_path)


def test_the_default_models_card_carries_its_audit_into_the_package(tmp_path):
    add_record(tmp_path, "default", "a")
    write_json(tmp_path / "model_cards" / "default" / "audit.json", audit_report("report"))
    (tmp_path / "olid_hf" / "default_model").mkdir(parents=True)
    pages = generated_pages(tmp_path)
    for folder in ("model_cards/default", "olid_hf/default_model"):
        for words in ("| all groups | 100.0%", "English only", "any profanity as offensive"):
            assert words in pages[tmp_path / folder / "README.md"]
    page = pages[tmp_path / "docs" / "results.md"]
    assert "| under 8% | 100.0%: missed |" in page
    assert "| Hateful sentences flagged | 90% | 100.0%: met |" in page


def test_only_the_readmes_marked_part_is_rewritten(tmp_path):
    record = add_record(tmp_path, "default", "a")
    readme = tmp_path / "README.md"
    readme.write_text("Before\n<!-- results -->\nstale\n<!-- /results -->\nAfter\n")
    text = generated_pages(tmp_path)[readme]
    assert text.startswith("Before\n<!-- results -->\n|")
    assert text.endswith("\n<!-- /results -->\nAfter\n")
    assert f"| Default model | {record['test']['macro_f1']:.3f} |" in text
    assert "stale" not in text


def test_a_default_model_of_several_corpora_with_categories(tmp_path):
    teacher = {
        "title": "toxic-bert",
        "credit": "Unitary",
        "terms": "Apache 2.0",
        "use": "A teacher",
    }
    add_record(tmp_path, "tfidf", "a")
    add_pooled_run(tmp_path, "fast", Heads([*OLID, CATEGORIES]), other_sources=[teacher])
    run = add_pooled_run(tmp_path, "default", teachers=["x/one"], other_sources=[teacher])
    run["categories"]["calibration"] = {
        "posts": 2000,
        "offensive_share": 0.31,
        "model_written_share": 0.04,
    }
    write_json(tmp_path / "model_cards" / "default" / "categories.json", run["categories"])
    (tmp_path / "olid_hf" / "default_model").mkdir(parents=True)
    (tmp_path / "README.md").write_text("<!-- results --><!-- /results -->")
    write_comparisons(tmp_path)
    write_pages(tmp_path)

    threat = run["categories"]["cv"]["per_label"]["threat"]
    for folder in (tmp_path / "model_cards" / "default", tmp_path / "olid_hf" / "default_model"):
        card = ModelCard.load(folder / "README.md")
        assert (folder / "reliability.png").exists()
        for words in (
            "over one tenth of the pooled corpora",
            f"| threat | {threat['rows']} | {threat['positives']} | {threat['roc_auc']:.3f} |",
            "2,000 held-out posts, of which 31% are offensive and 4% are model-written",
            "| toxic-bert | Unitary | A teacher | Apache 2.0 |",
            "| Kirk et al., 2022 | Training posts | CC BY 4.0 |",
            "covers the code of `olid-hf` only",
            *("prediction.categories", "find_spans", "prediction.english", "](reliability.png)"),
        ):
            assert words in card.text
        assert "one more fit, on all folds" in card.text
    assert "one more fit" not in (tmp_path / "model_cards/fast/README.md").read_text("utf-8")
    assert [source["terms"] for source in card.data.sources[1:]] == [
        "None stated",
        "CC BY 4.0",
        "Apache 2.0",
    ]
    assert {(one.dataset_name, one.dataset_split) for one in card.data.eval_results} == {
        ("OLID", "test"),
        ("olid, conda, hatemoji", "held-out"),
    }

    test = f"{run['a']['test']['macro_f1']:.3f}"
    assert f"| Default model | {test} |" in (tmp_path / "README.md").read_text("utf-8")
    page = (tmp_path / "docs" / "results.md").read_text("utf-8")
    assert f"default/README.md) | A |  | {test} (" in page
    assert "](performance.md)" in page
    compared = comparisons.read_comparisons(tmp_path)
    assert [(one["second"], one["cv"]) for one in compared] == [
        *[("fast", None)] * 3,
        ("tfidf", None),
    ]
