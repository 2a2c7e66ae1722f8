import json
import re
from pathlib import Path

import pytest
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt
from PIL import Image
from simulated_records import pooled_run, simulated_record, simulated_run
from tiny import tiny_checkpoint

from olid_hf.errors import OlidError
from olid_hf.evaluation.audit import audit
from olid_hf.heads import Head, Heads
from olid_hf.inference.checkpoint import model_sha256
from olid_hf.models.word_tokenizer import TAGGER_DATA
from olid_hf.publishing.cards import card_text, write_run_card
from olid_hf.saving import read_json, write_json

ROOT = Path(__file__).parents[2]
PLACEHOLDER = '"path/to/checkpoint"'


def card_of(folder, *records):
    for record in records:
        record.save(folder / f"record-{record.subtask}.json")
    write_run_card(folder)
    return ModelCard.load(folder / "README.md")


def snippets(text):
    return re.findall(r"```python\n(.*?)```", text, re.S)


def test_the_metadata_holds_each_levels_scores(tmp_path):
    records = {level: simulated_record("hierarchical", level) for level in "abc"}
    card = card_of(tmp_path, *records.values())
    found = {
        (one.dataset_config, one.dataset_split, one.metric_type): one.metric_value
        for one in card.data.eval_results
    }
    assert found == {
        (f"subtask_{level}", split, metric): pytest.approx(record.model_dump()[part][key], abs=5e-5)
        for level, record in records.items()
        for part, split in (("cv", "cross-validation"), ("test", "test"))
        for metric, key in (("f1", "macro_f1"), ("accuracy", "accuracy"))
    }
    assert card.data.base_model == records["a"].settings["encoder"]
    assert (card.data.language, card.data.pipeline_tag) == ("en", "text-classification")
    for words in ("## Intended use", "English only", "any profanity", "Zampieri", "Model-written"):
        assert words in card.text


def test_a_quick_run_publishes_no_figure(tmp_path):
    record = simulated_record("bilstm", "a", quick=True)
    card = card_of(tmp_path, record)
    assert not card.data.eval_results
    assert f"{record.cv.macro_f1:.3f}" not in card.text


@pytest.mark.parametrize(
    ("fits", "words"), [(1, "one fold of five"), (3, "three folds of five"), (5, "five folds")]
)
def test_the_card_says_how_many_folds_were_scored(tmp_path, fits, words):
    assert f"over {words}." in card_of(tmp_path, simulated_record("bert", "a", fits=fits)).text


def test_the_card_gives_the_settings_that_were_used_and_names_the_paper(tmp_path):
    text = card_of(tmp_path, simulated_record("stacked-bilstm", "c")).text
    assert re.search(r"\| C \|.* at most \|", text)
    for doi in ("S19-2105", "N19-1144", "S19-2010"):
        assert f"https://doi.org/10.18653/v1/{doi}" in text
    assert "S19-2101" not in text
    search = [{"batch_size": 16, "dropout": 0.1, "epochs": 3}]
    text = card_of(tmp_path, simulated_record("stacked-bilstm-searched", "c", search=search)).text
    assert "| 16 | 0.1 | 3 |" in text


def test_a_papers_card_gives_its_scores_without_offsets(tmp_path):
    record = simulated_record("bilstm-pos", "b")
    record.cv.macro_f1_without_offsets, record.test.macro_f1_without_offsets = 0.123, 0.456
    text = card_of(tmp_path, record).text
    for words in ("| 0.123 | 0.456 |", "The paper describes none", f"downloader {TAGGER_DATA}"):
        assert words in text
    assert "The paper" not in card_of(tmp_path, simulated_record("bert", "b")).text


def test_a_built_in_models_card_names_a_setting_that_changed_after_training(tmp_path):
    run = pooled_run("default")
    run["a"].settings["config"] = {"least_margin": 0.5, "most_margin": 2.5}
    write_json(tmp_path / "config.json", {"least_margin": 0.5, "most_margin": 9.5})
    text = card_text(run, None, tmp_path, "default")
    assert re.search(r"`most_margin` was 2.5 .* is now 9.5", text)
    assert "least_margin" not in text


@pytest.mark.parametrize("model", ["default", "fast"])
def test_a_built_in_models_card_scores_categories_on_real_posts_alone(model):
    record = read_json(ROOT / "benchmarks" / "records" / model / "categories.json")
    threat = record["per_label"]["threat"]
    row = f"| {model} | threat | {threat['rows']:,} | {threat['positives']} |"
    assert row in (ROOT / "olid_hf" / f"{model}_model" / "README.md").read_text("utf-8")


def test_a_students_card_credits_its_teachers(tmp_path):
    card = card_of(tmp_path, simulated_record("default", "a", teachers=["x/one", "y/two"]))
    assert "teachers built on x/one and y/two." in card.text


def test_a_fine_tuned_models_card_shows_what_it_gained_and_lost(tmp_path):
    def changes(rows, before, after):
        change = {"before": before, "after": after, "is_worse": after < before}
        return {"rows": rows, "measures": {"level A, macro-F1": change}}

    found = {"own": changes(600, 0.6, 0.8), "general": changes(1000, 0.9, 0.7)}
    record = simulated_record(
        "fine-tune", "a", data="mine.csv", final_fit=True, before_and_after=found
    )
    text = card_of(tmp_path, record).text
    assert "| 600 held-out | level A, macro-F1 | 0.600 | 0.800 |  |" in text
    assert "| 1,000 general, model-written | level A, macro-F1 | 0.900 | 0.700 | yes |" in text
    for words in ("one more fit", "Adapted from the default model", "keep its earlier answers"):
        assert words in text


def test_the_card_names_the_oldest_transformers_that_the_package_allows(tmp_path):
    oldest = re.search(r'"transformers>=(\d+\.\d+)', (ROOT / "pyproject.toml").read_text())[1]
    card = card_of(tmp_path, simulated_record("bilstm", "a"))
    assert f"transformers {oldest} or later" in card.text


def test_a_file_earns_no_credit_by_its_name(tmp_path):
    record = simulated_record("default", "a")
    record.settings["unlabelled"] = ["solid.parquet"]
    card = card_of(tmp_path, record)
    assert "Unlabelled text from solid.parquet." in card.text
    assert "Rosenthal et al" not in card.content


def test_heads_that_the_package_has_never_heard_of(tmp_path):
    heads = Heads(
        [
            Head("tone", ("calm", "heated")),
            Head("aim", ("self", "others"), parent="heated"),
            Head("junk", ("spam", "$off|topic$"), exclusive=False),
        ]
    )
    rows = [
        {"id": str(n), "text": "a post", "tone": tone, "aim": aim, "probabilities": {"spam": n % 2}}
        for n, (tone, aim) in enumerate(
            [("calm", None), ("heated", "self"), ("heated", "others")] * 50
        )
    ]
    run = simulated_run("mine", heads, rows, "forum.csv")
    card = card_of(tmp_path, *run.values())

    assert (
        "| Head | Answer | Labels | Applies to |\n| --- | --- | --- | --- |\n"
        "| junk | A probability for each label | spam, \\$off\\|topic\\$ |  |\n"
        "| tone | One of the labels | calm, heated |  |\n"
        "| aim | One of the labels | self, others | heated posts |\n"
    ) in card.text
    spam = run["junk"].per_label["spam"]
    assert f"| junk | spam | 30 | {spam['positives']} | {spam['roc_auc']:.3f} |" in card.text
    assert "topic\\$ | 0 | 0 | n/a | n/a |" in card.text
    assert f"| aim | {run['aim'].cv.macro_f1:.3f} (" in card.text
    assert {(one.dataset_config, one.metric_type) for one in card.data.eval_results} == {
        ("junk", "roc_auc"),
        *((head, metric) for head in ("tone", "aim") for metric in ("f1", "accuracy")),
    }
    assert "](reliability.png)" in card.text
    drawn = json.loads(Image.open(tmp_path / "reliability.png").info["Description"])
    assert drawn == {"spam": spam["reliability"]}
    assert not re.search("OLID|Level|MIT", card.content)


def test_a_users_file_is_credited_and_its_name_stays_text(tmp_path):
    name = "<img src=x> [a](b) _c_ *d* e_f `g`\n---\n# h.csv"
    card = card_of(tmp_path, simulated_record("bilstm", "a", data=name))
    shown = name.replace("\n", "\\n")
    assert {one.dataset_name for one in card.data.eval_results} == {shown}
    assert "OLID" not in card.content
    assert "Test macro-F1" not in card.text
    inline = [child for token in MarkdownIt().parse(card.text) for child in token.children or []]
    assert f"600 labelled posts from {shown}." in [child.content for child in inline]


def test_an_audit_is_shown_only_while_it_is_of_these_weights(tmp_path):
    (tmp_path / "model.safetensors").write_text("first")
    rows = [{"text": "you idiot", "subtask_a": "OFF"}]
    report = audit(lambda texts: ["idiot" in text for text in texts], rows, "development")
    write_json(tmp_path / "audit.json", report | {"sha256": model_sha256(tmp_path), "posts": "x"})
    assert "| look-alike letters |" in card_of(tmp_path, simulated_record("bilstm", "a")).text
    (tmp_path / "model.safetensors").write_text("second")
    assert "## Audit" not in card_of(tmp_path).text


def test_a_folder_without_records_is_refused(tmp_path):
    with pytest.raises(OlidError, match="finished run"):
        write_run_card(tmp_path)


def test_every_cards_snippets_run(tmp_path, capsys):
    folder = tiny_checkpoint("ensemble", tmp_path)
    texts = [card_of(folder, simulated_record("double-attention", "a")).text]
    committed = [*ROOT.glob("model_cards/*/README.md"), *ROOT.glob("olid_hf/*/README.md")]
    texts += [path.read_text("utf-8") for path in committed]
    assert snippets(texts[0])
    for code in {code for text in texts for code in snippets(text)}:
        exec(code.replace(PLACEHOLDER, repr(str(folder))), {})
        assert re.search("NOT|OFF", capsys.readouterr().out), code


def test_a_model_of_several_corpora_with_categories(tmp_path):
    teacher = {
        "title": "toxic-bert",
        "credit": "Unitary",
        "terms": "Apache 2.0",
        "use": "A teacher",
    }
    calibration = {"posts": 2000, "offensive_share": 0.31, "model_written_share": 0.04}
    run = pooled_run(
        "default", teachers=["x/one"], other_sources=[teacher], calibration=calibration
    )
    card, threat = card_of(tmp_path, *run.values()), run["categories"].per_label["threat"]
    assert (tmp_path / "reliability.png").exists()
    for words in (
        "over one tenth of the pooled corpora",
        f"| threat | {threat['rows']} | {threat['positives']} | {threat['roc_auc']:.3f} |",
        "held-out posts and model-written ones",
        "2,000 held-out posts, of which 31% are offensive and 4% are model-written",
        "| toxic-bert | Unitary | A teacher | Apache 2.0 |",
        "| Kirk et al., 2022 | Training posts | CC BY 4.0 |",
        "covers the code of `olid-hf` only",
        "one more fit, on all folds",
        *("prediction.categories", "find_spans", "prediction.language", "](reliability.png)"),
    ):
        assert words in card.text
    terms = [source["terms"] for source in card.data.sources[1:]]
    assert terms == ["None stated", "CC BY 4.0", "Apache 2.0"]
    assert {(one.dataset_name, one.dataset_split) for one in card.data.eval_results} == {
        ("OLID", "test"),
        ("olid, conda, hatemoji", "held-out"),
        ("olid, conda, hatemoji", "held-out and model-written"),
    }
    assert "one more fit" not in card_of(tmp_path, *pooled_run("plain").values()).text
