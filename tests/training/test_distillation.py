import shutil
from dataclasses import replace

import numpy as np
import pytest
from toy_corpus import olid_hf, toy_rows
from transformers import pipeline

from olid_hf import Classifier, OlidError
from olid_hf.corpora.folds import texts_of
from olid_hf.saving import read_json
from olid_hf.training.distillation import teachers
from olid_hf.training.distillation.passages import read_unlabelled, with_copies
from olid_hf.training.distillation.run import Distillation
from olid_hf.training.distillation.teachers import Teacher
from olid_hf.training.job_options import make_job
from olid_hf.training.recipes import STUDENT


@pytest.fixture(scope="module")
def folder(olid_dir, encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("distillation")
    (folder / "posts.txt").write_text("".join(f"they {row['text']}\n" for row in toy_rows()))
    olid_hf("train", "hierarchical", "--encoder", encoder, "--quick", "--output", folder / "big")
    options = f"--teacher {folder}/big --unlabelled {folder}/posts.txt --vectors {encoder} --fits 1"
    olid_hf("distill", *options.split(), "--output", folder / "small")
    return folder


@pytest.fixture
def distillation(folder, tmp_path):
    recipe = replace(STUDENT, unlabelled=(str(folder / "posts.txt"),))
    job = make_job(recipe, "all", quick=True)
    return Distillation(job, tmp_path, [Teacher(folder / "big")], folder / "small/teacher-outputs")


def test_the_student_answers_alike_by_onnx_and_by_torch(folder):
    assert (folder / "small" / "model.onnx").exists()
    (prediction,) = Classifier(folder / "small").predict(["You’re an 1d10t"], subtask="c")
    (answer,) = pipeline("text-classification", model=str(folder / "small"))("You’re an 1d10t")
    (first,) = Classifier(folder / "small").predict(["You’re an 1d10t"])
    assert first.scores[answer["label"]] == pytest.approx(answer["score"], abs=1e-4)
    assert prediction.subtask_c is not None


def test_the_vote_of_one_teacher_scores_as_that_teacher(folder):
    vote, own = (read_json(folder / run / "record-c.json") for run in ("small/teacher", "big"))
    assert (vote["cv"], vote["test"]) == (own["cv"], own["test"])


def test_a_held_out_student_owes_nothing_to_its_fold(distillation, monkeypatch):
    asked, label = [], Teacher.label
    monkeypatch.setattr(
        Teacher, "label", lambda self, fold, *rest: asked.append(fold) or label(self, fold, *rest)
    )
    texts, targets = distillation.lessons(2, seed=0)
    assert asked == [2]
    assert len(texts) == len(targets)
    rows, held_out = (set(texts_of(part)) for part in distillation.job.corpus.split(2))
    assert rows <= set(texts)
    assert not (held_out - rows) & set(texts)


def test_cached_outputs_need_no_teacher_weights(distillation, folder, tmp_path):
    shutil.copytree(folder / "big", tmp_path / "big", ignore=shutil.ignore_patterns("model.*"))
    texts = distillation.passages.texts
    assert Teacher(tmp_path / "big").label(0, texts, distillation.cache).shape == (len(texts), 7)
    with pytest.raises(OlidError, match="Could not load"):
        Teacher(tmp_path / "big").label(0, texts[1:], distillation.cache)


def test_labelling_resumes_at_the_first_part_that_is_missing(folder, tmp_path, monkeypatch):
    teacher, texts = Teacher(folder / "big"), texts_of(toy_rows())[:10]
    whole = teacher.label(0, texts, tmp_path / "whole")
    monkeypatch.setattr(teachers, "LABELLED_AT_ONCE", 4)
    teacher.label(0, texts[:8], tmp_path / "parts")
    read, encode = [], teachers.encode
    monkeypatch.setattr(teachers, "encode", lambda *given: read.extend(given[1]) or encode(*given))
    assert teacher.label(0, texts, tmp_path / "parts") == pytest.approx(whole, abs=0.02)
    assert read == texts[8:]


def test_a_teacher_of_one_fold_gives_a_student_scored_on_that_fold(olid_dir, encoder, tmp_path):
    big, small = tmp_path / "big", tmp_path / "small"
    olid_hf("train", "hierarchical", "--encoder", encoder, "--quick", "--fits", 1, "--output", big)
    olid_hf("distill", "--teacher", big, "--vectors", encoder, "--output", small)
    for run in (small, small / "teacher"):
        record = read_json(run / "record-a.json")
        assert record["fits"] == len(record["cv"]["fold_macro_f1"]) == 1


def test_a_teacher_with_other_folds_is_refused(folder, tmp_path):
    job = make_job(STUDENT, "all", seed=1, quick=True)
    with pytest.raises(OlidError, match="another seed"):
        Distillation(job, tmp_path, [Teacher(folder / "big")], tmp_path)


def test_a_folder_that_is_no_teacher_gets_the_command_that_makes_one(tmp_path):
    with pytest.raises(OlidError, match="olid-hf train hierarchical"):
        Teacher(tmp_path)


def test_a_post_that_is_scored_is_never_unlabelled_text(distillation, tmp_path):
    corpus = distillation.job.corpus
    posts = [corpus.test_rows[0]["text"], "a new post", corpus.rows[0]["text"], "a new post"]
    (tmp_path / "posts.txt").write_text("\n".join(posts), encoding="utf-8")
    assert read_unlabelled([str(tmp_path / "posts.txt")], corpus) == ["a new post"]


def test_a_copy_takes_the_target_of_its_rudest_part():
    # Two-letter words have no disguise, so the marker survives in every copy.
    texts, targets = with_copies(["ok", "42"] * 200, np.array([[0.9, 0.1], [0.2, 0.8]] * 200), 0)
    assert any(len(text.split()) > 1 for text in texts)
    assert [target[1] for target in targets] == [0.8 if "42" in text else 0.1 for text in texts]


def test_a_copy_that_names_a_group_teaches_level_a_alone():
    target = [0.2, 0.8, 0.7, 0.1, 0.4, 0.2, 0.1]
    texts, targets = with_copies(["42"] * 50, np.array([target] * 50), 0)
    assert len(set(texts)) > 10
    for text, taught in zip(texts, targets.tolist(), strict=True):
        assert taught == (target if text == "42" else [0.2, 0.8, 0, 0, 0, 0, 0])


def test_folds_that_share_the_doubtful_texts_stand_in_for_one_another(folder, monkeypatch):
    def label(self, fold, texts, cache):
        return np.array([[fold, text == "rude", 0, 0, 0, 0, 0] for text in texts], dtype=float)

    monkeypatch.setattr(Teacher, "label", label)
    teacher, texts = Teacher(folder / "big"), ["rude", "calm"] * 4
    assert teacher.vote(texts, folder, 5)[:, 0].tolist() == [2.0] * 8
    assert teacher.vote(texts, folder, 1)[:, 0] == pytest.approx([0.8, 0, 1.6, 0, 2.4, 0, 3.2, 0])
