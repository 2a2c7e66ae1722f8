"""Tiny random models of every architecture."""

from pathlib import Path

import pytest
import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import BertConfig, BertForSequenceClassification, PreTrainedTokenizerFast

from olid_hf.heads import KNOWN, LABELS, known_heads
from olid_hf.inference.backend import add_length_guard
from olid_hf.models.architectures import ARCHITECTURES as MODEL_CLASSES
from olid_hf.models.base import add_class_offsets
from olid_hf.models.ensemble import OlidEnsembleForSequenceClassification
from olid_hf.models.integrity import FORMAT_VERSION
from olid_hf.models.word_tokenizer import OlidWordTokenizer, tag_names

WORDS = (  # noqa: SIM905
    "<pad> <unk> 😍 🖕 <user> <url> <number> . , ! # you are a the this is some post so very "
    "stupid idiot moron lovely day thanks do n't 're not i it and"
).split()
TEXTS = ["you are a stupid idiot 🖕", "thanks", "@USER this is a very lovely day 😍😍 URL !", ""]

_WORD_MODEL = {"vocab_size": len(WORDS), "embedding_size": 8, "hidden_size": 6}
_PAPER_1 = _WORD_MODEL | {"query_size": 5, "emoji_start": 2, "emoji_end": 4}
_BERT = {
    "vocab_size": len(WORDS) + 1,
    "hidden_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 16,
    "max_position_embeddings": 512,
    "initializer_range": 0.3,
}
_STUDENT = {"vocab_size": len(WORDS) + 1, "embedding_size": 8, "context_size": 8, "head_size": 16}
_DISCOUNTED = {"window_step": 2, "free_windows": 2, "most_discount": 2.5, "tokens_in_flight": 4}
_WINDOWS = {"window_size": 6, "window_overlap": 2, "tokens_in_flight": 24}
_WINDOWS |= {"averaged_labels": ["english"]}
_SENTENCES = {
    "sentence_ends": [WORDS.index("."), WORDS.index("!")],
    "pair_size": 5,
    "least_margin": 0.5,
    "most_margin": 1.5,
}
_PLAIN = {"attention": False, "emoji_attention": False, "residual": False}

# name: model type, levels, settings
_SINGLE = {
    "double-attention": ("olid-bilstm", "a", _PAPER_1),
    "stacked-bilstm": ("olid-bilstm", "c", _PAPER_1 | _PLAIN | {"max_tokens": 40}),
    "peephole": ("olid-bilstm", "c", _PAPER_1 | {"peephole": True}),
    "lexicon-attention": ("olid-bilstm", "a", _PAPER_1 | {"lexicon": "attention"}),
    "lexicon-position": ("olid-bilstm", "a", _PAPER_1 | {"lexicon": "position"}),
    "cnn-bilstm": ("olid-cnn-bilstm", "a", _WORD_MODEL | {"num_filters": 4}),
    "bilstm-pos": ("olid-bilstm-pos", "b", _WORD_MODEL | {"tag_size": 4}),
    "hierarchical": (
        "olid-hierarchical",
        "abc",
        {"encoder_config": _BERT | {"model_type": "bert"}},
    ),
    "student": ("olid-student", "abc", _STUDENT),
    "windowed": ("olid-windowed", KNOWN.names, _STUDENT | _DISCOUNTED),
    "reader": (
        "olid-reader",
        KNOWN.names,
        {"encoder_config": _BERT | {"model_type": "bert", "intermediate_size": 128}} | _WINDOWS,
    ),
    "sentence-reader": (
        "olid-reader",
        KNOWN.names[:-1],
        {"encoder_config": _BERT | {"model_type": "bert"}} | _WINDOWS | _SENTENCES,
    ),
}
_ENSEMBLES = {
    "ensemble": "double-attention",
    "hierarchical-ensemble": "hierarchical",
    "bert-ensemble": "bert",
    "windowed-ensemble": "windowed",
    "reader-ensemble": "reader",
}
ARCHITECTURES = (*_SINGLE, "bert", *_ENSEMBLES)


def tiny_model(name, seed=0):
    if name in _ENSEMBLES:
        members = [tiny_model(_ENSEMBLES[name], seed + index) for index in range(2)]
        if name == "ensemble":
            members[1].embeddings.load_state_dict(members[0].embeddings.state_dict())
        ensemble = OlidEnsembleForSequenceClassification.from_members(members)
        add_class_offsets(ensemble, {"OFF": 0.25})
        return ensemble
    torch.manual_seed(seed)
    if name == "bert":
        config = BertConfig(
            **_BERT,
            id2label=dict(enumerate(LABELS["a"])),
            level_labels={"a": list(LABELS["a"])},
            olid_format_version=FORMAT_VERSION,
        )
        return BertForSequenceClassification(config).eval()
    model_type, levels, settings = _SINGLE[name]
    model_class = MODEL_CLASSES[model_type]
    model = model_class(model_class.config_class(**known_heads(levels).to_settings(), **settings))
    if name.startswith("lexicon"):
        model.in_lexicon[[WORDS.index("stupid"), WORDS.index("idiot")]] = 1
    return model.eval()


def tiny_tokenizer(name):
    name = _ENSEMBLES.get(name, name).removeprefix("sentence-")
    if name in ("bert", "hierarchical", "student", "windowed", "reader"):
        vocabulary = {word: index for index, word in enumerate([*WORDS, "<s>"])}
        tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="<unk>"))
        tokenizer.normalizer = normalizers.Lowercase()
        tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
        tokenizer.post_processor = processors.TemplateProcessing(
            single="<s> $A <s>" if name == "reader" else "<s> $A",
            special_tokens=[("<s>", len(WORDS))],
        )
        if name == "bert":
            add_length_guard(tokenizer, 512)
        return PreTrainedTokenizerFast(
            tokenizer_object=tokenizer,
            pad_token="<pad>",
            unk_token="<unk>",
            mask_token="<s>",
            model_max_length=1_000_000 if name in ("windowed", "reader") else 128,
            model_input_names=["input_ids", "attention_mask"],
        )
    tags = tags_or_skip() if name == "bilstm-pos" else None
    return OlidWordTokenizer(
        words=WORDS,
        style="paper2" if name in ("stacked-bilstm", "cnn-bilstm", "bilstm-pos") else "paper1",
        pos_tags=tags,
        model_max_length=40 if name == "stacked-bilstm" else 256,
    )


def tiny_checkpoint(name, folder):
    tiny_model(name).save_pretrained(folder)
    tiny_tokenizer(name).save_pretrained(folder)
    return Path(folder)


def tags_or_skip():
    """The tagger's tags. The test is skipped where NLTK's tagger is not installed."""
    try:
        return tag_names()
    except FileNotFoundError as error:
        pytest.skip(str(error))
