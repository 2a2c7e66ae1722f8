"""Trains the papers' networks: their table of words, their dictionary, and paper 2's search."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PreTrainedModel,
    TrainerCallback,
)

from olid_hf.data.folds import Corpus
from olid_hf.data.rows import Row, class_ids, texts_of
from olid_hf.errors import OlidError
from olid_hf.evaluation.scores import macro_f1
from olid_hf.heads import NO_LABEL, Heads
from olid_hf.inference.checkpoint import public_name
from olid_hf.models.preprocessing import split_paper_1
from olid_hf.models.word_tokenizer import OlidWordTokenizer, tag_names
from olid_hf.saving import read_json, write_json
from olid_hf.training.calibration import decide, tune_offsets
from olid_hf.training.methods import ModelFactory, Supervised, fit_name
from olid_hf.training.recipes import LexiconRecipe, PaperRecipe
from olid_hf.training.run_folder import RunFolder
from olid_hf.training.scoring import Outcome
from olid_hf.training.trainer import OlidTrainer, processes, say
from olid_hf.training.vectors import WordTable, build_word_table

BATCH_SIZES = (16, 32, 64)
DROPOUTS = (0.1, 0.2, 0.3)
MOST_SEARCHED_EPOCHS = 8

_LEXICON_LEAST_POSTS = 5
# Imagined posts at the overall rate, so that a rare word needs stronger evidence.
_LEXICON_SMOOTHING = 5


class PaperTraining(Supervised):
    """Trains a `PaperRecipe`, after a grid search or with a refit if the recipe says so."""

    recipe: PaperRecipe

    def set_up(self, folder: RunFolder) -> None:
        self.factory = WordVectorFactory(
            self.recipe, self.job.corpus, folder.step_path(fit_name(0))
        )
        if self.recipe.search:
            best = self._search(folder)[0]
            settings = {name: best[name] for name in ("batch_size", "dropout", "epochs")}
            self.recipe = replace(self.recipe, patience=0, **settings)

    def trained(self, index: int, scratch: Path) -> OlidTrainer:
        trainer = super().trained(index, scratch)
        if self.recipe.refit and self.recipe.patience:
            recipe = replace(self.recipe, patience=0, epochs=trainer.best_epoch)
            trainer = self.trainer(recipe, index, scratch, f"{self.title(index)}, refit")
            trainer.train()
        return trainer

    def findings(self, outcome: Outcome, folder: RunFolder) -> dict[str, Any]:
        return {"search": self._search(folder)} if self.recipe.search else {}

    def held_out_by_epoch(
        self, recipe: PaperRecipe, index: int, scratch: Path, title: str
    ) -> list[np.ndarray]:
        """One fit's held-out probabilities after each epoch, as if it had stopped there."""
        trainer, found = self.trainer(recipe, index, scratch, title), []
        inputs = self.factory.inputs(self.job.corpus.split(index)[1])

        class ScoreEachEpoch(TrainerCallback):
            def on_epoch_end(self, *args: Any, **kwargs: Any) -> None:
                found.append(trainer.probabilities(inputs))

        trainer.add_callback(ScoreEachEpoch())
        trainer.train()
        return found

    def _search(self, folder: RunFolder) -> list[dict[str, Any]]:
        """Paper 2's grid search: every setting with its macro-F1 on the first fold, best first."""
        base = replace(
            self.recipe, epochs=min(self.recipe.epochs, MOST_SEARCHED_EPOCHS), patience=0
        )
        results = []
        for batch_size, dropout in product(BATCH_SIZES, DROPOUTS):
            recipe = replace(base, batch_size=batch_size, dropout=dropout)
            done = folder.step(f"search-{batch_size}-{dropout}", partial(self._try, recipe))
            results += read_json(done / "scores.json")
        return sorted(results, key=lambda result: -result["macro_f1"])

    def _try(self, recipe: PaperRecipe, draft: Path) -> None:
        corpus, title = self.job.corpus, f"Batch size {recipe.batch_size}, dropout {recipe.dropout}"
        setting = {"batch_size": recipe.batch_size, "dropout": recipe.dropout}
        _, held_out = corpus.split(0)
        results = [
            setting | {"epochs": epochs, "macro_f1": _mean_macro_f1(scores, held_out, corpus.heads)}
            for epochs, scores in enumerate(self.held_out_by_epoch(recipe, 0, draft, title), 1)
        ]
        if processes().is_main_process:
            write_json(draft / "scores.json", results)


def _mean_macro_f1(probabilities: np.ndarray, rows: list[Row], heads: Heads) -> float:
    scores = []
    for head in heads.exclusive:
        true = class_ids(rows, head)
        own, true = (
            probabilities[true != NO_LABEL, heads.columns[head.name]],
            true[true != NO_LABEL],
        )
        scores.append(macro_f1(true, decide(own, tune_offsets(own, true)), len(head.labels)))
    return float(np.mean(scores))


class WordVectorFactory(ModelFactory):
    """The papers' networks, on a frozen table of word vectors."""

    def __init__(self, recipe: PaperRecipe, corpus: Corpus, first_fit: Path | None = None) -> None:
        super().__init__(recipe, corpus)
        lexicon = recipe.lexicon_file if isinstance(recipe, LexiconRecipe) else None
        self.listed = read_lexicon(Path(lexicon)) if lexicon else []
        if first_fit and first_fit.exists():
            tokenizer = AutoTokenizer.from_pretrained(first_fit)
            if tokenizer.tag_as_written or not tokenizer.by_dictionary:
                self._resume_earlier_release(first_fit, tokenizer)
                return
        tags = tag_names() if recipe.architecture == "olid-bilstm-pos" else None
        self.table = build_word_table(
            texts_of(corpus.rows + corpus.other_rows),
            recipe.preprocessing,
            recipe.vectors,
            recipe.dimension,
            recipe.emoji_vectors,
            required=self.listed,
        )
        say(f"{len(self.table.words):,} words; vectors cover {self.table.coverage:.1%} of tokens.")
        self.tokenizer = OlidWordTokenizer(
            words=self.table.words,
            style=recipe.preprocessing,
            pos_tags=tags,
            model_max_length=recipe.max_tokens,
        )
        self.provenance["vectors"] = {
            "words": public_name(recipe.vectors),
            "emoji": "emoji2vec" if recipe.emoji_vectors else None,
            "coverage": round(self.table.coverage, 4),
        }

    def _resume_earlier_release(self, fit: Path, tokenizer: Any) -> None:
        """Take the table from a fit of an earlier release, which chose other words for it."""
        model = AutoModelForSequenceClassification.from_pretrained(fit)
        self.tokenizer = tokenizer
        self.provenance["vectors"] = vectors = read_json(fit / "provenance.json")["vectors"]
        self.table = WordTable(
            tokenizer.convert_ids_to_tokens(list(range(len(tokenizer)))),
            model.embeddings.weight.data.numpy(),
            range(*(getattr(model.config, name, 0) for name in ("emoji_start", "emoji_end"))),
            vectors["coverage"],
        )

    def new_model(self, fold: int, rows: list[Row]) -> PreTrainedModel:
        recipe, table = self.recipe, self.table
        settings = {"vocab_size": len(table.words), "embedding_size": table.vectors.shape[1]}
        if recipe.hidden_sizes:
            settings["hidden_size"] = recipe.hidden_sizes.get(
                self.corpus.heads.names[0], max(recipe.hidden_sizes.values())
            )
        if recipe.emoji_vectors:
            settings |= {"emoji_start": table.emoji_ids.start, "emoji_end": table.emoji_ids.stop}
        if self.tokenizer.pos_tags:
            settings["num_tags"] = len(self.tokenizer.pos_tags) + 1
        model = self.build(**settings)
        model.embeddings.weight.data.copy_(torch.from_numpy(table.vectors))
        if isinstance(recipe, LexiconRecipe):
            model.in_lexicon.copy_(torch.from_numpy(self._lexicon(rows)))
        return model

    def _lexicon(self, rows: list[Row]) -> np.ndarray:
        if self.listed:
            return np.isin(self.table.words, self.listed)
        # Levels B and C train on offensive posts alone, so the harmless ones are brought back.
        rows = rows + self.corpus.other_rows
        offensive = np.array([row.get("subtask_a") != "NOT" for row in rows])
        token_ids = [inputs["input_ids"] for inputs in self.inputs(rows)]
        return learn_lexicon(token_ids, offensive, len(self.table.words))


def learn_lexicon(
    token_ids: Sequence[Sequence[int]], offensive: np.ndarray, size: int
) -> np.ndarray:
    """Mark the words whose posts have at least three times the overall odds of being offensive."""
    if offensive.all() or not offensive.any():
        raise OlidError(
            "Learning a dictionary takes both NOT and OFF posts. Add them, or give --lexicon."
        )
    posts, offensive_posts = np.zeros(size), np.zeros(size)
    for ids, is_offensive in zip(token_ids, offensive, strict=True):
        present = np.unique(ids)
        posts[present] += 1
        offensive_posts[present] += is_offensive
    overall = offensive.mean()
    rate = (offensive_posts + _LEXICON_SMOOTHING * overall) / (posts + _LEXICON_SMOOTHING)
    return (posts >= _LEXICON_LEAST_POSTS) & (rate / (1 - rate) >= 3 * overall / (1 - overall))


def read_lexicon(path: Path) -> list[str]:
    """One word on each line, in any case."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise OlidError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    words = set()
    for number, line in enumerate(lines, 1):
        tokens = split_paper_1(line.lower())
        if len(tokens) > 1:
            raise OlidError(
                f"Line {number} of {path}, {line.strip()!r}, is not a single word. "
                "Put one word on each line."
            )
        words.update(tokens)
    if not words:
        raise OlidError(f"{path} is empty. Put one word on each line.")
    return sorted(words)
