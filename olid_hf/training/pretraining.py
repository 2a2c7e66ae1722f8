"""Further masked-word pretraining of an encoder on unlabelled posts."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForMaskedLM, DataCollatorForLanguageModeling, Trainer, set_seed

from olid_hf.data.rows import texts_of
from olid_hf.saving import save_model
from olid_hf.training.examples import encode
from olid_hf.training.factories import tweet_tokenizer
from olid_hf.training.job import Job, read_unlabelled
from olid_hf.training.run_folder import RunFolder
from olid_hf.training.trainer import processes, say, show_progress_as, training_arguments
from olid_hf.training.vectors import load_encoder

BATCH_SIZE = 256
LEARNING_RATE = 5e-5
# A batch's logits over the whole vocabulary take 10 GB or more, so it is read in parts.
PARTS_ON_GPU, PARTS_ON_CPU = 2, 16


def pretrain(job: Job, folder: RunFolder) -> str:
    """The folder of the adapted encoder. It sees no labelled post, so all folds can share it."""
    assert job.recipe.encoder
    parts = PARTS_ON_GPU if torch.cuda.is_available() else PARTS_ON_CPU
    recipe = replace(
        job.recipe,
        batch_size=BATCH_SIZE // parts,
        learning_rate=LEARNING_RATE,
        epochs=job.recipe.pretraining_epochs,
    )

    def train(draft: Path) -> None:
        arguments = training_arguments(
            recipe,
            draft,
            job.seed,
            train_sampling_strategy="group_by_length",
            gradient_accumulation_steps=parts,
        )
        tokenizer = tweet_tokenizer(own_tokenizer, recipe)
        collator = DataCollatorForLanguageModeling(tokenizer)
        trainer = Trainer(model, arguments, collator, train_dataset=encode(tokenizer, texts))
        show_progress_as(trainer, "Pretraining")
        trainer.train()
        if processes().is_main_process:
            save_model(model, draft)
            own_tokenizer.save_pretrained(draft)

    if not folder.has("pretraining"):
        set_seed(job.seed)
        model, own_tokenizer = load_masked_word_model(job.recipe.encoder)
        texts = texts_of(read_unlabelled(recipe.unlabelled, job.corpus))
    return str(folder.step("pretraining", train))


def load_masked_word_model(encoder: str) -> tuple[Any, Any]:
    loaded: Any = load_encoder(encoder, AutoModelForMaskedLM, output_loading_info=True)
    (model, report), tokenizer = loaded
    if report["missing_keys"]:
        say(
            f"Warning: {encoder} comes without a masked-word head, so pretraining starts one at "
            "random, which can harm the encoder. Compare with a run without --unlabelled, or "
            "choose an --encoder that has its head."
        )
    return model, tokenizer
