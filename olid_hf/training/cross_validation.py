"""A whole run: the folds, their ensemble and its records."""

import shutil
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from transformers import AutoModelForSequenceClassification, AutoTokenizer, PreTrainedModel

from olid_hf.errors import OlidError
from olid_hf.evaluation.saved_records import read_record
from olid_hf.models.ensemble import OlidEnsembleForSequenceClassification
from olid_hf.models.offsets import add_class_offsets
from olid_hf.saving import read_json, write_json
from olid_hf.training.fitting import asked_columns, prepare_fit
from olid_hf.training.initial_models import Start, start_of
from olid_hf.training.papers.search import best_recipe, search
from olid_hf.training.pretraining import pretrain
from olid_hf.training.progress import processes
from olid_hf.training.records import Job, Outcome, Record, class_offsets, hardware, write_records
from olid_hf.training.run_folder import RunFolder
from olid_hf.training.trainer import OlidTrainer


class Run:
    def __init__(self, job: Job, output: Path, **identity: Any) -> None:
        heads = job.corpus.heads
        if job.recipe.architecture == "stock" and (len(heads) > 1 or not heads[0].exclusive):
            raise OlidError(
                "A stock classifier has one head. Choose --subtask a, b or c, or the recipe "
                "`hierarchical`."
            )
        self.job = job
        self.folder = RunFolder(output, job.identity | identity)

    def finish(self) -> dict[str, Record]:
        """Do whatever is not done yet. Only the main process gets the records."""
        job, output = self.job, self.folder.path
        fits = self._fits()
        if not processes().is_main_process:
            return {}
        if records := finished_records(output, job.corpus.heads.names):
            return records
        outcome, model = self._outcome(fits), self._combine(fits)
        add_class_offsets(model, class_offsets(job.corpus, outcome))
        known = getattr(model.config, "languages", None) or []
        model.config.languages = sorted({*known, *job.corpus.languages}) or None
        provenance = read_json(fits[-1] / "provenance.json")
        if job.recipe.search:
            provenance["search"] = self.search_results
        with self.folder.writing():
            self._save(model)
            AutoTokenizer.from_pretrained(fits[-1]).save_pretrained(output)
            provenance |= self._findings(outcome)
            return write_records(job, outcome, output, self.folder.seconds, **provenance)

    def fold(self, index: int) -> Path:
        name = f"fold-{index}"
        if not self.folder.has(name):
            # Outside the step, so that bad vectors or encoders fail before anything is written.
            _ = self.start, self.search_results
        return self.folder.step(name, partial(self._save_fit, index))

    @cached_property
    def start(self) -> Start:
        recipe = self.job.recipe
        adapted = pretrain(self.job, self.folder) if recipe.unlabelled else None
        return start_of(recipe, self.job.corpus, adapted)

    @cached_property
    def search_results(self) -> list[dict[str, float]]:
        return search(self.job, self.start, self.folder) if self.job.recipe.search else []

    def _fits(self) -> list[Path]:
        return [self.fold(index) for index in range(self.job.fits)]

    def _train(self, index: int, scratch: Path) -> OlidTrainer:
        job = self.job
        recipe = best_recipe(job.recipe, self.search_results)
        rows, _ = job.corpus.split(index)
        title = f"Fold {index + 1} of {job.fits}"
        trainer = prepare_fit(recipe, self.start, rows, index, job.seed, scratch, title)
        trainer.train()
        if recipe.refit and recipe.patience:
            recipe, title = (
                replace(recipe, patience=0, epochs=trainer.best_epoch),
                f"{title}, refit",
            )
            trainer = prepare_fit(recipe, self.start, rows, index, job.seed, scratch, title)
            trainer.train()
        return trainer

    def _save_fit(self, index: int, draft: Path) -> None:
        start, corpus = self.start, self.job.corpus
        trainer = self._train(index, draft / "scratch")
        if self.job.recipe.in_16_bits:
            trainer.model.half().float()
        arrays = {
            name: asked_columns(trainer.probabilities(start.inputs(rows)), trainer, corpus.heads)
            for name, rows in (("held_out", corpus.split(index)[1]), ("test", corpus.test_rows))
        }
        if processes().is_main_process:
            shutil.rmtree(draft / "scratch", ignore_errors=True)
            trainer.model.save_pretrained(draft)
            start.tokenizer.save_pretrained(draft)
            np.savez(draft / "probabilities.npz", allow_pickle=False, **arrays)
            write_json(draft / "provenance.json", start.provenance | {"hardware": hardware()})

    def _outcome(self, fits: list[Path]) -> Outcome:
        return gather_folds(self.job, fits)

    def _combine(self, fits: list[Path]) -> PreTrainedModel:
        members = [AutoModelForSequenceClassification.from_pretrained(fit) for fit in fits]
        for member in members:
            member.config.name_or_path = ""
        if len(members) == 1:
            return members[0]
        return OlidEnsembleForSequenceClassification.from_members(members)

    def _save(self, model: Any) -> None:
        weights = model.state_dict()
        if self._stores_16_bits():
            # One copy of a table that the members share. The config still says float32, so the
            # weights are widened on loading.
            halved = {x.data_ptr(): x.half() for x in weights.values() if x.is_floating_point()}
            weights = {name: halved.get(x.data_ptr(), x) for name, x in weights.items()}
        model.save_pretrained(self.folder.path, state_dict=weights)

    def _stores_16_bits(self) -> bool:
        # An older release's folds were scored in 32 bits, and must stay as they were scored.
        return bool(read_json(self.folder.path / "run.json").get("in_16_bits"))

    def _findings(self, outcome: Outcome) -> dict[str, Any]:
        """What else the records should say of the model, once it is saved."""
        return {}


def gather_folds(job: Job, folds: list[Path]) -> Outcome:
    """Each row's probabilities from the fold that held it out, and the folds' vote on the test."""
    saved = [np.load(fold / "probabilities.npz") for fold in folds]
    held_out = np.full((len(job.corpus.rows), saved[0]["held_out"].shape[1]), np.nan, np.float32)
    for index, arrays in enumerate(saved):
        held_out[job.corpus.folds == index] = arrays["held_out"]
    return Outcome(held_out, np.mean([arrays["test"] for arrays in saved], axis=0))


def finished_records(output: Path, heads: tuple[str, ...]) -> dict[str, Record]:
    """The records, if all are there. They are written last, so the run is then complete."""
    paths = {head: output / f"record-{head}.json" for head in heads}
    if not all(path.exists() for path in paths.values()):
        return {}
    return {head: read_record(path) for head, path in paths.items()}
