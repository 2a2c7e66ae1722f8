import shutil
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file
from tiny import tiny_model, tiny_tokenizer
from toy_corpus import olid_hf, toy_rows
from transformers import BertForSequenceClassification, pipeline

from olid_hf import Classifier, OlidError
from olid_hf.data.folds import text_hash
from olid_hf.data.rows import texts_of
from olid_hf.saving import read_json
from olid_hf.training.built_in import mix, teachers
from olid_hf.training.built_in.distillation import Distillation
from olid_hf.training.built_in.recipes import FAST_RECIPE
from olid_hf.training.built_in.teachers import Labeller, RunTeacher, open_teacher
from olid_hf.training.job import make_job, read_unlabelled
from olid_hf.training.scoring import Outcome

CORPORA = ["olid", "convabuse"]


def outside_classifier(folder, labels):
    config = tiny_model("bert").config
    config.id2label = dict(enumerate(labels))
    del config.olid_format_version
    BertForSequenceClassification(config).save_pretrained(folder)
    tiny_tokenizer("bert").save_pretrained(folder)
    return folder


def command(folder):
    shared = f"distill --teacher {folder}/outside --unlabelled {folder}/posts.txt --fits 1".split()
    return [*shared, *(f"--corpus={name}" for name in CORPORA), "--cache", folder / "cache"]


@pytest.fixture(scope="module")
def folder(olid_dir, corpora_dir, encoder, tmp_path_factory):
    """The two built-in models' runs, with tiny networks."""
    folder = tmp_path_factory.mktemp("distillation")
    outside_classifier(folder / "outside", ["toxic", "severe_toxic", "threat"])
    (folder / "posts.txt").write_text("".join(f"they {row['text']}\n" for row in toy_rows()))
    shared = command(folder)
    olid_hf(*shared, "--encoder", encoder, "--quick", "--output", folder / "big")
    small = ["--teacher", folder / "big", "--no-final-fit"]
    small += ["--vectors", encoder, "--vectors", folder / "outside"]
    olid_hf(*shared, *small, "--output", folder / "small")
    return folder


@pytest.fixture(scope="module")
def run(folder):
    recipe = replace(FAST_RECIPE, unlabelled=(str(folder / "posts.txt"),))
    job = make_job(recipe, "all", fits=1, quick=True, corpora=CORPORA)
    return Distillation(job, [RunTeacher(folder / "big")], folder / "cache")


@pytest.mark.parametrize("name", ["big", "small"])
def test_it_answers_every_head_alike_by_onnx_and_by_torch(folder, name):
    post, small = "You’re an 1d10t. " * 100, str(folder / name)
    (prediction,) = Classifier(small).predict(post, any_language=True)
    classify = pipeline("text-classification", small, model_kwargs={"subtask": "categories"})
    scores = {answer["label"]: answer["score"] for answer in classify(post, top_k=None)}
    assert scores == pytest.approx(prediction.categories, abs=1e-4)
    assert prediction.span is not None


def test_a_stopped_run_resumes_after_its_last_round_and_ends_the_same(folder, encoder, tmp_path):
    shutil.copytree(folder / "big" / "folds" / "fold-0-round-1", tmp_path / "folds/fold-0-round-1")
    shutil.copy(folder / "big" / "run.json", tmp_path)
    printed = olid_hf(*command(folder), "--encoder", encoder, "--quick", "--output", tmp_path)
    assert printed.count("already done") == 1
    whole, resumed = (run / "model.safetensors" for run in (folder / "big", tmp_path))
    assert resumed.read_bytes() == whole.read_bytes()


def test_the_saved_weights_lie_between_the_two_stages(folder):
    first, second, saved = (
        load_file(folder / "big" / "folds" / path)[name]
        for path, name in [
            ("fold-0-round-2/student.safetensors", "network.token_head.weight"),
            ("fold-0-round-3/student.safetensors", "network.token_head.weight"),
            ("fold-0/model.safetensors", "token_head.weight"),
        ]
    )
    assert not np.allclose(saved, second, atol=2e-5)
    assert np.allclose(saved, 0.3 * first + 0.7 * second, atol=2e-5)


def test_the_record_credits_every_source(folder):
    record = read_json(folder / "small" / "record-categories.json")
    assert [corpus["name"] for corpus in record["corpora"]] == CORPORA
    assert {"outside", "posts.txt"} <= {one["title"] for one in record["other_sources"]}
    assert 0 < record["calibration"]["model_written_share"] < 1


def test_a_held_out_student_owes_nothing_to_its_fold(run, monkeypatch):
    asked, from_people = [], mix.from_people
    monkeypatch.setattr(mix, "from_people", lambda *x: asked.extend(x[0]) or from_people(*x))
    for number in range(run.recipe.rounds):
        run.mix.examples(0, number)
    trained, held_out = (set(texts_of(part)) for part in run.corpus.split(0))
    real = texts_of([row for row in asked if row["corpus"] in CORPORA])
    assert {text for text in trained if len(text) <= run.recipe.longest_post} <= set(real)
    assert set(map(text_hash, held_out)).isdisjoint(map(text_hash, real))
    assert 0 not in {row["fold"] for row in asked}


def test_only_the_last_rounds_get_the_hard_cases(run, monkeypatch):
    marked = {"text": "a hard case", "subtask_a": "NOT", "probabilities": {}}
    monkeypatch.setattr(mix, "hard_case_rows", lambda count, *_: [marked] * count)
    monkeypatch.setattr(mix, "as_typed", lambda examples, *_: examples)
    first, last = (sum(x.text == "a hard case" for x in run.mix.examples(0, n)) for n in range(2))
    assert first == 0 < last


def test_a_second_stage_has_its_own_mix_and_starts_with_posts_not_yet_shown(folder, monkeypatch):
    second = {"passes": {"olid": (0.3, 0.3), "convabuse": (0, 0)}}
    passes = {"olid": (0.6, 0.6)}
    recipe = replace(FAST_RECIPE, passes=passes, variations=0, second_stage=second)
    job = make_job(recipe, "all", fits=1, quick=True, corpora=CORPORA)
    run = Distillation(job, [RunTeacher(folder / "big")], folder / "cache")
    asked, from_people = [], mix.from_people
    monkeypatch.setattr(mix, "from_people", lambda *x: asked.append(x[0]) or from_people(*x))
    for number in range(3):
        run.mix.examples(0, number)
    first, last = asked[0] + asked[1], asked[2]
    assert {row["corpus"] for row in first} - {row["corpus"] for row in last} == {"convabuse"}
    first, last = ({x["id"] for x in rows if x["corpus"] == "olid"} for rows in (first, last))
    assert len(last) == pytest.approx(len(first) / 2, abs=2)
    assert first.isdisjoint(last)


@pytest.mark.parametrize(("has_learned", "listed"), [(True, ["en", "pt"]), (False, ["en"])])
def test_a_student_lists_a_further_language_only_if_it_keeps_up_with_its_teacher(
    corpora_dir, olid_dir, tmp_path, has_learned, listed
):
    job = make_job(FAST_RECIPE, "all", fits=1, quick=True, corpora=["olid", "conda", "told-br"])
    teacher = open_teacher("default")
    run = Distillation(job, [teacher], tmp_path)
    corpus = run.job.corpus
    held_out = np.zeros((len(corpus.rows), len(corpus.heads.labels)))
    # It is at chance in English either way.
    right = [x.get("corpus") == "told-br" and x.get("subtask_a") == "OFF" for x in corpus.rows]
    held_out[right, corpus.heads.labels.index("OFF")] = has_learned
    assert run.languages(Outcome(held_out, held_out[:0])) == listed


def test_labelling_asks_only_about_new_texts(folder, tmp_path, monkeypatch):
    model, texts = str(folder / "outside"), list(dict.fromkeys(texts_of(toy_rows())))[:10]
    exact = pipeline("text-classification", model, function_to_apply="none", top_k=None)(texts)
    monkeypatch.setattr(teachers, "LABELLED_AT_ONCE", 4)
    teacher = Labeller(model, tmp_path)
    teacher.logits(texts[:8])
    read, encode = [], teachers.encode
    monkeypatch.setattr(teachers, "encode", lambda *given: read.extend(given[1]) or encode(*given))
    logits = teacher.logits(texts)
    assert read == texts[8:]
    expected = [sorted(answer["score"] for answer in answers) for answers in exact]
    assert np.sort(logits) == pytest.approx(np.array(expected), abs=0.05)


def test_cached_outputs_need_no_teacher_weights(run, folder, tmp_path):
    shutil.copytree(folder / "big", tmp_path / "big", ignore=shutil.ignore_patterns("model.*"))
    teacher = RunTeacher(tmp_path / "big")
    assert teacher.label(["the", "of"], run.cache, 0)["OFF"].shape == (2,)
    with pytest.raises(OlidError, match="Could not load"):
        teacher.label(["a text that nobody asked about"], run.cache, 0)


def test_the_released_commands_still_distil_from_olid(olid_dir, encoder, tmp_path):
    big, small = tmp_path / "big", tmp_path / "small"
    olid_hf("train", "hierarchical", "--encoder", encoder, "--quick", "--fits", 1, "--output", big)
    olid_hf("distill", "--teacher", big, "--vectors", encoder, "--output", small)
    record = read_json(small / "record-a.json")
    assert record["fits"] == len(record["cv"]["fold_macro_f1"]) == 1
    assert (small / "folds" / "all-folds").is_dir()
    assert Classifier(small).heads.names == ("a", "b", "c")


def test_a_teacher_with_other_folds_is_refused(folder, tmp_path):
    job = make_job(FAST_RECIPE, "all", quick=True)
    with pytest.raises(OlidError, match="other data or with another seed"):
        Distillation(job, [RunTeacher(folder / "big")], tmp_path)


def test_a_built_in_model_teaches_by_name(tmp_path):
    answers = open_teacher("fast").label(["you idiot", "good morning"], tmp_path, None)
    assert (answers["insult"] > 0.5).tolist() == [True, False]


def test_a_folder_that_is_no_teacher_gets_the_command_that_makes_one(tmp_path):
    with pytest.raises(OlidError, match="olid-hf train hierarchical"):
        open_teacher(str(tmp_path))
    with pytest.raises(OlidError, match="no label `toxic`"):
        open_teacher(str(outside_classifier(tmp_path / "moods", ["sad", "glad"])))


def test_a_post_that_is_scored_is_never_unlabelled_text(run, tmp_path):
    corpus = run.corpus
    posts = [
        corpus.test_rows[0]["text"],
        "a new post",
        corpus.rows[0]["text"].upper(),
        "A new post!",
    ]
    (tmp_path / "posts.txt").write_text("\n".join(posts), encoding="utf-8")
    assert texts_of(read_unlabelled([str(tmp_path / "posts.txt")], corpus)) == ["a new post"]
