import csv
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from freeze import RUN
from keyword_model import keyword_checkpoint, moderation_checkpoint
from PIL import Image
from sklearn.metrics import f1_score, roc_auc_score
from typer.testing import CliRunner

from olid_hf import Policy
from olid_hf.cli.app import app
from olid_hf.data import readers
from olid_hf.data.catalogue import CORPORA, Entry, read_olid
from olid_hf.data.folds import pooled_fold
from olid_hf.errors import OlidError
from olid_hf.evaluation.records import read_record

# The keyword model flags all but "nice", and is surest of "idiot".
POSTS = [
    *[("you idiot", "OFF")] * 60,
    *[("damn it", "OFF"), ("damn good", "NOT")] * 15,
    *[("nice day", "NOT")] * 100,
    *[("nice try, genius", "OFF")] * 4,
    ("not an idiot", "NOT"),
]
CONFUSION = [[100, 16], [4, 75]]
MODEL, DATA = "--model keywords", "--data labels.csv"


def write_csv(name, *rows):
    with open(name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


@pytest.fixture(autouse=True)
def _workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "300")
    keyword_checkpoint(tmp_path / "keywords")
    write_csv("labels.csv", ("id", "text", "label"), *((i, *post) for i, post in enumerate(POSTS)))


def run(command):
    result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def report_of(options):
    """The saved report, without the pictures, which are slow to draw."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("save_confusion", "save_precision_recall"):
            patch.setattr(f"olid_hf.evaluation.figures.{name}", lambda *_: None)
        printed = run(f"evaluate {options} --output out").output
    return json.loads(Path("out/evaluation.json").read_text("utf-8")) | {"printed": printed}


def test_a_model_gets_scores_pictures_and_its_most_confident_mistakes():
    printed = run(f"evaluate {MODEL} {DATA} --mistakes 6 --output out").stdout
    (system,) = json.loads(Path("out/evaluation.json").read_text())["systems"]
    predicted = ["NOT" if "nice" in text else "OFF" for text, _ in POSTS]
    expected = f1_score([label for _, label in POSTS], predicted, average="macro")
    assert system["macro_f1"] == pytest.approx(expected)
    assert system["interval"][0] < expected < system["interval"][1]
    assert system["confusion"] == CONFUSION
    ranks = [2 * ("idiot" in text) + ("damn" in text) for text, _ in POSTS]
    assert system["roc_auc"] == pytest.approx(roc_auc_score([x == "OFF" for _, x in POSTS], ranks))
    assert f"{system['roc_auc']:.3f}" in printed
    assert f"{expected:.3f} (" in printed
    *surest, next_surest = (mistake["text"] for mistake in system["mistakes"])
    assert (set(surest), next_surest) == ({"nice try, genius", "not an idiot"}, "damn good")
    for name in ("confusion.png", "precision-recall.png"):
        assert Image.open(f"out/{name}").width > 300

    write_csv("all.csv", *((i, "OFF") for i in range(len(POSTS))))
    run(f"evaluate --predictions all.csv {DATA} --output out")
    assert not Path("out/precision-recall.png").exists()


@pytest.mark.parametrize("label_column", ["label", "subtask_a"])
@pytest.mark.parametrize(
    "written", ["p.csv", "p.tsv", "p.jsonl", "p.parquet", "p.txt --format offenseval"]
)
def test_what_predict_writes_scores_as_its_model_does(written, label_column):
    rows = ((f"-x{i}", *post) for i, post in enumerate(POSTS))
    write_csv("labels.csv", ("id", "text", label_column), *rows)
    run(f"predict {MODEL} --input labels.csv --output {written}")
    model, file = report_of(f"{MODEL} --predictions {written.split()[0]} {DATA}")["systems"]
    assert file["confusion"] == model["confusion"] == CONFUSION
    if "offenseval" not in written:
        assert [m["id"] for m in file["mistakes"]] == [m["id"] for m in model["mistakes"]]


def test_two_systems_are_compared_row_by_row_in_any_order():
    write_csv("truth.csv", *reversed([(i, label) for i, (_, label) in enumerate(POSTS)]))
    report = report_of(f"{MODEL} --predictions truth.csv {DATA}")
    comparison = report["comparison"]
    assert comparison["difference"] == pytest.approx(report["systems"][0]["macro_f1"] - 1)
    assert (comparison["only_first_right"], comparison["only_second_right"]) == (0, 20)
    assert comparison["p_value"] < 0.001
    assert "truth.csv is better." in report["printed"]
    assert "no clear difference" in run(f"evaluate {MODEL} {MODEL} {DATA}").stdout


@pytest.mark.parametrize(("measure", "target"), [("precision", 0.85), ("recall", 0.6)])
def test_predict_gives_what_a_chosen_threshold_promises(measure, target):
    report = report_of(f"{MODEL} {DATA} --target-{measure} {target}")
    (choice,) = report["systems"][0]["thresholds"]
    option = f"--threshold {choice['threshold']}"
    assert f"predict {option} " in report["printed"]
    run(f"predict {MODEL} --input labels.csv --output p.csv {option}")
    for options in ("--predictions p.csv", f"{MODEL} {option}"):
        (system,) = report_of(f"{options} {DATA}")["systems"]
        assert system["confusion"] == [[115, 1], [19, 60]]
        assert system["per_class"]["OFF"][measure] == choice[f"sample_{measure}"] >= target


def test_a_target_past_the_sample_is_refused_and_the_one_offered_is_met():
    printed = run(f"evaluate {MODEL} {DATA} --target-precision 0.99").stdout
    assert "cannot support" in printed
    assert "--threshold" not in printed
    offered = printed.split("The highest they support is ")[1].split(". ")[0]
    assert "--threshold" in run(f"evaluate {MODEL} {DATA} --target-precision {offered}").stdout


def test_one_file_can_hold_both_the_labels_and_the_predictions():
    write_csv("labels.csv", ("id", "text", "label", "vendor"), (1, "a", 1, 0), (2, "b", 0, 0))
    report = report_of(f"{DATA} --predictions labels.csv --prediction-column vendor")
    assert report["systems"][0]["confusion"] == [[1, 0], [1, 0]]
    assert "labels.csv, column vendor" in report["printed"]


def test_anothers_scores_get_a_threshold_and_are_not_mistaken_for_the_labels_beside_them():
    rows = [(i, *post, 0.9 if "idiot" in post[0] else 0.1) for i, post in enumerate(POSTS)]
    write_csv("labels.csv", ("id", "text", "label", "toxicity"), *rows)
    options = f"{DATA} --predictions labels.csv --score-column Toxicity --target-recall 0.6"
    (system,) = report_of(options)["systems"]
    assert (system["column"], system["confusion"]) == ("toxicity", [[115, 1], [19, 60]])
    assert system["thresholds"][0]["threshold"] == 0.9


def test_a_submission_is_scored_against_a_gold_file_that_has_no_posts():
    write_csv("gold.csv", (1, "OFF"), (2, "NOT"), (3, "NOT"))
    write_csv("s.csv", (3, "OFF"), (2, "NOT"), (1, "OFF"))
    (system,) = report_of("--predictions s.csv --data gold.csv")["systems"]
    assert system["confusion"] == [[1, 1], [0, 1]]
    with pytest.raises(OlidError, match="no obvious text column"):
        run(f"evaluate {MODEL} --data gold.csv")


def test_a_lower_level_takes_those_above_as_given():
    posts = [("clowns", "GRP"), ("nice", "IND"), ("idiot", "OTH"), ("hello", "NOT")]
    write_csv("labels.csv", ("text", "label"), *posts)
    report = report_of(f"{MODEL} {DATA} --subtask c")
    assert report["systems"][0]["confusion"] == [[1, 0, 0], [0, 1, 0], [1, 0, 0]]
    assert "not scored: 1. With only 1 IND, 1 GRP, 1 OTH" in report["printed"]


@pytest.mark.parametrize(("level", "label", "paper"), [("a", "NOT", 0.4189), ("c", "GRP", 0.1787)])
def test_a_constant_submission_gets_the_papers_score_on_olid(olid_dir, level, label, paper):
    write_csv("s.csv", *((r["id"], label) for r in read_olid("test") if r[f"subtask_{level}"]))
    (system,) = report_of(f"--predictions s.csv --subtask {level}")["systems"]
    assert system["macro_f1"] == pytest.approx(paper, abs=1e-4)


def test_posts_cannot_act_in_the_terminal_or_break_the_report():
    post = {"id": "[b]1", "text": "idiot [red]x[/red] \x1b[2J \ud83d", "label": "NOT"}
    Path("posts.jsonl").write_text(json.dumps(post))
    printed = report_of(f"{MODEL} --data posts.jsonl")["printed"]
    assert r"idiot [red]x[/red] \x1b[2J \ud83d" in printed
    assert "[b]1" in printed


def test_repeated_ids_and_a_models_own_training_file_are_pointed_out():
    write_csv("labels.csv", ("id", "text", "label"), (7, "idiot", "OFF"), (7, "nice", "NOT"))
    assert "trained on" not in run(f"evaluate {MODEL} {DATA}").stderr
    shutil.copy(RUN / "record-a.json", "keywords")  # of a run on a file of that name
    warnings = run(f"evaluate {MODEL} {DATA}").stderr
    assert "each row counts: '7'" in warnings
    assert "keywords was trained on labels.csv" in warnings


def test_labels_are_read_as_moderators_write_them():
    words = {"OFF": "Removed", "NOT": "ok"}
    write_csv("labels.csv", ("text", "label"), *((t, words[x]) for t, x in POSTS), ("a", "pending"))
    report = report_of(f"{MODEL} {DATA} --label-map removed=OFF,OK=not --label-map pending=")
    assert (report["systems"][0]["confusion"], report["rows_without_label"]) == (CONFUSION, 1)


CATEGORY_ROWS = [
    ("id", "text", "insult", "threat"),
    *[(1, "idiot", "yes", 0), (2, "clowns", "no", ""), (3, "you fool", 0.8, "")],
    *[(4, "stab", "no", 1), (5, "nice", "no", 0), (6, "idiot", 0.5, ""), (7, "damn", "", "")],
]


@pytest.mark.parametrize("written", ["p.csv", "p.jsonl"])
def test_each_category_is_scored_where_it_is_known(written, tmp_path):
    moderation_checkpoint(tmp_path / "keywords")
    write_csv("labels.csv", *CATEGORY_ROWS)
    run(f"predict {MODEL} --input labels.csv --output {written}")
    report = report_of(f"{MODEL} --predictions {written} {DATA} --subtask categories")
    for system in report["systems"]:
        insult, threat, sexual = (system["per_label"][x] for x in ("insult", "threat", "sexual"))
        assert [insult[x] for x in ("rows", "positives", "found", "false_alarms")] == [5, 2, 1, 1]
        assert insult["roc_auc"] == pytest.approx(3.5 / 6)
        assert (threat["rows"], threat["roc_auc"], sexual["roc_auc"]) == (3, 1, None)
        mistakes = [(one["text"], one["predicted"]) for one in system["mistakes"]]
        assert mistakes == [("you fool", "not insult"), ("clowns", "insult")]
    assert "0.583" in report["printed"]


@pytest.fixture
def reader_of(monkeypatch):
    """Adds a reader that gives some rows, and returns its name."""

    def add(rows):
        monkeypatch.setattr(readers, name := f"rows_{id(rows)}", rows.copy, raising=False)
        return name

    return add


@pytest.fixture
def corpus(monkeypatch, reader_of, tmp_path):
    """A corpus with no test set, in which "idiot" is marked."""
    rows = [
        {"text": f"idiot fool {n}", "subtask_a": "OFF", "spans": [(0, 5, 1.0), (6, 10, n % 2)]}
        if n % 3
        else {"text": f"nice {n}", "subtask_a": "NOT"}
        for n in range(200)
    ]
    source = dict.fromkeys(("title", "credit", "terms", "repository", "commit"), "x")
    labels = ("NOT", "OFF", "spans")
    entry = Entry("toy", **source, splits={"train": {}}, reader=reader_of(rows), labels=labels)
    monkeypatch.setitem(CORPORA, "toy", entry)
    moderation_checkpoint(tmp_path / "keywords")
    return entry


def test_a_corpus_is_scored_on_its_held_out_tenth_and_on_its_spans(corpus):
    tenth = [row for row in corpus.rows("train") if pooled_fold(row["text"], 0) == 0]
    report = report_of(f"{MODEL} --corpus toy")
    assert (report["rows"], report["systems"][0]["macro_f1"]) == (len(tenth), 1)
    by_post = [10 / 14 if row["spans"][1][2] else 1 for row in tenth if "spans" in row]
    expected = sum(by_post) / len(by_post)
    assert report["spans"]["character_f1"]["keywords"] == pytest.approx(expected)
    assert f"{expected:.3f}" in report["printed"]
    assert report_of(f"{MODEL} --corpus toy --split train --subtask a")["rows"] == 200


def test_any_number_of_systems_is_paired_with_the_first():
    write_csv("truth.csv", *((i, label) for i, (_, label) in enumerate(POSTS)))
    write_csv("none.csv", *((i, "NOT") for i in range(len(POSTS))))
    report = report_of(f"{MODEL} --predictions truth.csv --predictions none.csv {DATA}")
    first, _, third = (system["macro_f1"] for system in report["systems"])
    assert report["more_comparisons"][0]["difference"] == pytest.approx(first - third)
    assert "truth.csv is better." in report["printed"]
    assert "keywords is better." in report["printed"]


def test_several_corpora_make_one_table_and_one_file_answers_for_all(
    corpus, reader_of, monkeypatch
):
    flipped = {"OFF": "NOT", "NOT": "OFF"}
    rows = [{"text": x["text"], "subtask_a": flipped[x["subtask_a"]]} for x in corpus.rows("train")]
    upside_down = replace(corpus, name="odd", splits={"test": {}}, reader=reader_of(rows))
    monkeypatch.setitem(CORPORA, "odd", upside_down)
    every = [*corpus.rows("train"), *upside_down.rows("test")]
    write_csv("truth.csv", ("id", "label"), *((row["id"], row["subtask_a"]) for row in every))
    command = f"evaluate {MODEL} --predictions truth.csv --corpus toy --corpus odd --split train"
    monkeypatch.setitem(CORPORA, "odd", replace(upside_down, splits={"train": {}}))
    header, _, model, file = run(f"{command} --format markdown").stdout.splitlines()[2:6]
    cells = [dict(zip(header.split("|"), x.split("|"), strict=True)) for x in (model, file)]
    found = [[row[f" {name}, macro-F1 "].split()[0] for name in ("toy", "odd")] for row in cells]
    assert found == [["1.000", "0.000"], ["1.000", "1.000"]]
    assert cells[1][" odd, lead "].startswith(" -1.000")
    assert r"truth.csv & 1.000" in run(f"{command} --format latex").stdout


def test_a_corpus_with_one_class_on_a_level_is_scored_on_what_it_labels(corpus, reader_of):
    rows = [
        {"text": f"you idiot {n}", "subtask_a": "OFF", "probabilities": {"insult": 1.0}}
        if n % 2
        else {"text": f"nice day {n}", "probabilities": {"insult": 0.0}}
        for n in range(20)
    ]
    CORPORA["toy"] = replace(
        corpus, splits={"test": {}}, reader=reader_of(rows), labels=("OFF", "insult")
    )
    report = report_of(f"{MODEL} --corpus toy")
    assert (report["subtask"], report["rows"]) == ("categories", 20)
    with pytest.raises(OlidError, match="only one class"):
        run(f"evaluate {MODEL} --corpus toy --subtask a")


def test_a_recorded_system_scores_as_its_record_says(olid_dir):
    record = json.loads((Path(__file__).parents[2] / "model_cards/tfidf/c.json").read_text())
    for option, part in [("", "test"), ("--split train", "cv")]:
        (system,) = report_of(f"--recorded tfidf --subtask c {option}")["systems"]
        assert system["confusion"] == record[part]["confusion"]


def test_a_report_only_corpus_of_spans_needs_no_subtask(corpus):
    CORPORA["toy"] = replace(corpus, splits={"test": {}}, labels=("spans",), report_only=True)
    report = report_of(f"{MODEL} --corpus toy")
    assert (report["subtask"], report["spans"]["rows"]) == ("spans", 133)


@pytest.mark.parametrize(
    ("trained_on", "fits", "split", "is_warned"),
    [
        ("toy", 1, "train", True),
        ("toy", 1, "test", False),
        ("toy", 5, "test", True),
        ("olid", 5, "train", False),
    ],
)
def test_a_corpus_that_a_model_learned_from_is_pointed_out(
    corpus, trained_on, fits, split, is_warned
):
    changes = {"fits": fits, "corpora": [{"name": trained_on}]}
    read_record(RUN / "record-a.json").model_copy(update=changes).save(
        Path("keywords/record-a.json")
    )
    warnings = run(f"evaluate {MODEL} --corpus toy --split {split}").stderr
    assert ("keywords was trained on toy" in warnings) == is_warned


def test_a_policy_is_scored_by_what_it_allows_reviews_and_removes():
    Path("p.toml").write_text('block = ["genius"]\n[offensive]\nreview = 0.5\nremove = 0.9\n')
    report = report_of(f"{MODEL} {DATA} --policy p.toml")
    assert report["policy"]["actions"] == {
        "allow": {"posts": 100, "unwanted": 0, "rules": {}},
        "review": {"posts": 30, "unwanted": 15, "rules": {"offensive": 30}},
        "remove": {"posts": 65, "unwanted": 64, "rules": {"offensive": 61, "block": 4}},
    }
    assert "30 (15.4%) of the posts go to review" in report["printed"]


def test_a_written_policy_meets_its_targets_and_keeps_the_rest_of_its_base(tmp_path):
    moderation_checkpoint(tmp_path / "keywords")
    rows = [*((*post, "") for post in POSTS), *[("stab", "", 1), ("nice", "", 0)] * 40]
    write_csv("labels.csv", ("text", "label", "threat"), *rows)
    Path("base.toml").write_text('allow = ["scunthorpe"]\n[offensive]')
    options = "--policy base.toml --write-policy p.toml --target-precision 0.85 --target-recall 0.8"
    written = report_of(f"{MODEL} {DATA} {options}")["policy"]
    policy = Policy.from_file("p.toml")
    assert (policy.allow, list(policy.categories)) == (("scunthorpe",), ["self_harm", "threat"])
    assert policy.categories["threat"].remove == 0.5
    assert written["actions"]["review"] == {"posts": 30, "unwanted": 15, "rules": {"offensive": 30}}
    assert written["actions"]["remove"]["rules"] == {"offensive": 61, "threat": 40}
    assert report_of(f"{MODEL} {DATA} --policy p.toml")["policy"]["actions"] == written["actions"]


def test_a_kept_rule_only_reviews_if_the_labels_contradict_its_removals(tmp_path):
    moderation_checkpoint(tmp_path / "keywords")
    # This forum lets insults pass, so the second rule that removes "vermin" must give way too.
    posts = [*[("vermin", "NOT")] * 20, *[("stab", "OFF")] * 30, *[("nice", "NOT")] * 50]
    write_csv("labels.csv", ("text", "label"), *posts)
    rules = {"insult": 0.8, "identity_attack": 0.9, "threat": 0.9}
    tables = (f"[categories.{name}]\nremove = {score}\n" for name, score in rules.items())
    Path("base.toml").write_text("".join(tables))
    options = "--policy base.toml --write-policy p.toml --target-precision 0.9"
    report = report_of(f"{MODEL} {DATA} {options}")
    removed = report["policy"]["actions"]["remove"]
    assert removed == {"posts": 30, "unwanted": 30, "rules": {"threat": 30}}
    written = Policy.from_file("p.toml").categories
    assert vars(written["insult"]) == {"review": 0.8, "remove": None}
    assert "insult now only reviews, since just 0 of the 20 posts" in report["printed"]


def test_a_policy_removes_nothing_where_the_precision_cannot_be_promised():
    printed = run(f"evaluate {MODEL} {DATA} --write-policy p.toml --target-precision 0.999").stdout
    assert "removes nothing" in printed
    assert Policy.from_file("p.toml").offensive.remove is None


def test_a_recall_that_would_review_most_posts_is_not_written(tmp_path):
    moderation_checkpoint(tmp_path / "keywords")
    posts = [*[("idiot", "OFF")] * 60, *[("nice try", "OFF")] * 20, *[("nice", "NOT")] * 85]
    write_csv("labels.csv", ("text", "label"), *posts)
    options = f"{MODEL} {DATA} --write-policy p.toml --target-precision 0.9"
    with pytest.raises(OlidError, match=r"85 of the 85 harmless posts\. Lower --target-recall"):
        run(f"evaluate {options} --target-recall 0.9")
    assert not Path("p.toml").exists()
    report = report_of(options)
    assert report["policy"]["actions"]["allow"]["posts"] == 105
    assert "would review 100.0% of the other posts" in report["printed"]
    assert "finds 75.0% here" in report["printed"]


def test_a_category_column_is_read_and_self_harm_is_neither_unwanted_nor_removed(tmp_path):
    moderation_checkpoint(tmp_path / "keywords")
    posts = [("stab", "OFF", "Threat"), ("hopeless", "NOT", "self_harm"), ("hi", "NOT", "Games")]
    posts += [("hi", "NOT", ""), ("hello", "NOT", "")]
    write_csv("labels.csv", ("text", "label", "category"), *posts * 50)
    report = report_of(f"{MODEL} {DATA} --write-policy p.toml --target-precision 0.9")["policy"]
    categories = Policy.from_file("p.toml").categories
    assert (categories["threat"].remove, vars(categories["self_harm"])) == (
        0.5,
        {"review": 0.5, "remove": None},
    )
    assert report["actions"]["review"] == {"posts": 50, "unwanted": 0, "rules": {"self_harm": 50}}


@pytest.mark.parametrize("written", ["p.csv", "p.jsonl"])
def test_posts_in_another_language_are_scored_and_pointed_out(tmp_path, written):
    moderation_checkpoint(tmp_path / "keywords")
    posts = [("спасибо meh", "OFF"), ("спасибо idiot", "OFF"), ("hi", "NOT")]
    write_csv("labels.csv", ("id", "text", "label"), *((i, *x) for i, x in enumerate(posts)))
    run(f"predict {MODEL} --input labels.csv --output {written}")
    report = report_of(f"{MODEL} --predictions {written} {DATA}")
    for system in report["systems"]:
        assert (system["confusion"], system["not_english"]) == ([[1, 0], [1, 1]], 1)
    assert report["systems"][0]["roc_auc"] == 1
    assert "takes for another language" in report["printed"]
    with pytest.raises(OlidError, match="skipped 1 for their language"):
        run(f"evaluate --predictions {written} {DATA} --threshold 0.2")
    review = report_of(f"{MODEL} {DATA} --policy standard")["policy"]["actions"]["review"]
    assert review == {"posts": 2, "unwanted": 2, "rules": {"language": 2}}


def test_a_labelled_file_may_have_no_header():
    write_csv("labels.csv", *POSTS)
    columns = "--text-column column_1 --label-column column_2"
    assert (
        report_of(f"{MODEL} {DATA} --no-header {columns}")["systems"][0]["confusion"] == CONFUSION
    )


def test_it_needs_none_of_what_the_slim_install_lacks():
    absent = ("scipy", "sklearn", "matplotlib", "PIL", "torch")
    script = f"import sys; sys.modules |= dict.fromkeys({absent})\n"
    script += "from olid_hf.cli.app import main; main()"
    options = f"{MODEL} {DATA} --write-policy p.toml --target-precision 0.8 --output out".split()
    done = subprocess.run(
        [sys.executable, "-c", script, "evaluate", *options], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "No pictures are drawn" in done.stderr
    assert [path.name for path in Path("out").iterdir()] == ["evaluation.json"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (f"{MODEL} {DATA} --subtask categories", "no level 'categories'. Choose from: a, b, c"),
        (f"{MODEL} {DATA} --subtask spans", "no marked words"),
        (f"{MODEL} {DATA} --label-map removed", "pairs such as"),
        (f"{MODEL} {DATA} --label-map removed=GONE", "'GONE', which is not a label"),
        (f"{MODEL} --corpus nowhere", "no corpus 'nowhere'"),
        (f"{MODEL} --corpus gab", "gab cannot score any head"),
        (f"{MODEL} {DATA} --write-policy out", "--target-precision 0.9"),
        (f"{MODEL} {DATA} --write-policy labels.csv --target-precision 0.9", "would be lost"),
        (f"--predictions p.csv {DATA} --policy strict", "one model"),
        (f"{MODEL} {DATA} --recorded bert", "on OLID alone"),
        (f"{MODEL} {DATA} --format latex --target-recall 0.9", "no --format"),
        (f"{MODEL} --text-column body", "Give it with --data"),
        (f"{MODEL} {DATA} --split train", "Give one"),
        (f"{MODEL} {DATA} --target-recall 90", "such as 0.9, not 90"),
        (f"{MODEL} {DATA} --threshold 2", "from 0 to 1"),
        (f"{MODEL} {DATA} --subtask b --target-recall 0.9", "does not apply to level b"),
        (f"{MODEL} {DATA} --subtask b", "no post with a label for level b"),
        (f"--predictions p.csv {DATA} --target-recall 0.9", "has only labels"),
        ("--predictions p.csv --score-column x --subtask b", "score_TIN, score_UNT"),
        (f"--predictions absent.csv {DATA}", "no file absent.csv"),
    ],
)
def test_a_bad_request_is_explained_and_writes_nothing(options, message):
    write_csv("p.csv", *((i, "OFF") for i in range(len(POSTS))))
    with pytest.raises(OlidError, match=message):
        run(f"evaluate {options} --output out")
    assert not Path("out").exists()
