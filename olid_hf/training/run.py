"""A training run, which makes the fits, joins them into a model, and writes its records."""

import shutil
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from olid_hf.evaluation.records import RunRecords, finished_records
from olid_hf.models.base import add_class_offsets
from olid_hf.models.ensemble import OlidEnsembleForSequenceClassification
from olid_hf.saving import read_json, save_model, write_json
from olid_hf.training.calibration import platt_scaling, scale_last_layer, scaled
from olid_hf.training.encoders import HierarchicalTraining, StockTraining
from olid_hf.training.fine_tuning import FineTuning
from olid_hf.training.job import Job
from olid_hf.training.methods import ALL_FOLDS, Method, Tfidf, fit_name
from olid_hf.training.papers import PaperTraining
from olid_hf.training.recipes import (
    EncoderRecipe,
    FineTuningRecipe,
    HierarchicalRecipe,
    PaperRecipe,
)
from olid_hf.training.run_folder import RunFolder
from olid_hf.training.scoring import Outcome, class_offsets, hardware, write_records
from olid_hf.training.trainer import processes


def method_for(job: Job) -> Method:
    """The method for the recipe's family. Distillation is made by its caller, with teachers."""
    match job.recipe:
        case PaperRecipe():
            return PaperTraining(job)
        case HierarchicalRecipe():
            return HierarchicalTraining(job)
        case EncoderRecipe():
            return StockTraining(job)
        case FineTuningRecipe():
            return FineTuning(job)
    return Tfidf(job)


class Run:
    """Trains a job into a folder. `method` makes the fits, and the recipe says which are saved."""

    def __init__(self, method: Method, output: Path) -> None:
        self.method, self.job = method, method.job
        self.folder = RunFolder(output, method.identity)

    def finish(self) -> RunRecords:
        """Do whatever is not done yet. Only the main process gets the records."""
        job, output = self.job, self.folder.path
        folds = [self.fit(index) for index in range(job.fits)]
        # Read from the folds, since an earlier release may have trained them with other settings.
        made = [read_json(fold / "provenance.json") for fold in folds]
        if made[-1].get("final_fit"):
            saved = [self.fit(ALL_FOLDS)]
        else:
            saved = folds[:1] if job.recipe.calibrated else folds
        if not processes().is_main_process:
            return {}
        if records := finished_records(output, job.corpus.heads.names):
            return records

        test = np.mean([_probabilities(fit, "test") for fit in saved], axis=0)
        outcome, scaling = Outcome(self._held_out(folds), test), None
        if job.recipe.calibrated:
            scaling = platt_scaling(job.corpus, outcome.held_out)
            outcome = Outcome(scaled(outcome.held_out, scaling), test)
        in_16_bits = all(fold.get("stored_in_16_bits") for fold in made)
        with self.folder.writing():
            if (saved[0] / "config.json").exists():
                _save(self._joined(saved, outcome, scaling), output, in_16_bits)
                AutoTokenizer.from_pretrained(saved[-1]).save_pretrained(output)
            provenance = made[-1] | self.method.findings(outcome, self.folder)
            if provenance.pop("last_epoch", None):
                provenance["last_epochs"] = [fold.get("last_epoch") for fold in made]
            return write_records(job, outcome, output, self.folder.seconds, **provenance)

    def fit(self, index: int) -> Path:
        """The folder of the fit that holds this fold out, trained now if it is not there."""
        name = fit_name(index)
        if not self.folder.has(name):
            self.method.prepare(index, self.folder)
        return self.folder.step(name, partial(self._train, index))

    def _train(self, index: int, draft: Path) -> None:
        corpus, recipe = self.job.corpus, self.job.recipe
        fit = self.method.fit(index, draft / "scratch")
        if fit.model and recipe.in_16_bits:
            fit.model.half().float()
        held_out, test = map(fit.probabilities, (corpus.split(index)[1], corpus.test_rows))
        if not processes().is_main_process:
            return
        shutil.rmtree(draft / "scratch", ignore_errors=True)
        if fit.model:
            save_model(fit.model, draft)
            fit.tokenizer.save_pretrained(draft)
        np.savez(draft / "probabilities.npz", allow_pickle=False, held_out=held_out, test=test)
        made = {"final_fit": recipe.final_fit, "stored_in_16_bits": recipe.in_16_bits}
        write_json(draft / "provenance.json", made | {"hardware": hardware()} | fit.provenance)

    def _held_out(self, folds: list[Path]) -> np.ndarray:
        corpus = self.job.corpus
        held_out = np.full((len(corpus.rows), len(corpus.heads.labels)), np.nan, np.float32)
        for index, fold in enumerate(folds):
            held_out[corpus.folds == index] = _probabilities(fold, "held_out")
        return held_out

    def _joined(self, fits: list[Path], outcome: Outcome, scaling: np.ndarray | None) -> Any:
        """The fits as one model, which includes the class offsets and any Platt scaling."""
        members = [AutoModelForSequenceClassification.from_pretrained(fit) for fit in fits]
        for member in members:
            member.config.name_or_path = ""
        model = members[0]
        if len(members) > 1:
            model = OlidEnsembleForSequenceClassification.from_members(members)
        if scaling is not None:
            scale_last_layer(model.head, scaling)
        add_class_offsets(model, class_offsets(self.job.corpus, outcome))
        known = getattr(model.config, "languages", None) or []
        model.config.languages = sorted({*known, *self.method.languages(outcome)}) or None
        return model


def _probabilities(fit: Path, part: str) -> np.ndarray:
    with np.load(fit / "probabilities.npz") as saved:
        return saved[part]


def _save(model: Any, folder: Path, in_16_bits: bool) -> None:
    weights = model.state_dict()
    if in_16_bits:
        # One copy of a table that the members share. The config still says float32, so the
        # weights are widened on loading.
        halved = {x.data_ptr(): x.half() for x in weights.values() if x.is_floating_point()}
        weights = {name: halved.get(x.data_ptr(), x) for name, x in weights.items()}
    save_model(model, folder, state_dict=weights)
