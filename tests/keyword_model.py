"""An ONNX checkpoint whose answers can be worked out by hand, and that needs no torch.

Each logit is the largest that any word of the post gives it.
"""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from olid_hf.heads import KNOWN, LABELS

MAX_TOKENS = 64
# NOT OFF | TIN UNT | IND GRP OTH
WORD_LOGITS = {
    "<pad>": [0, -4, 0, -1, 0, -1, -1],
    "<unk>": [0, -4, 0, -1, 0, -1, -1],
    "idiot": [0, 4, 2, -1, 2, -1, -1],
    "clowns": [0, 3, 2, -1, 0, 2, -1],
    "damn": [0, 1, 0, 2, 0, -1, 1],
}


def keyword_checkpoint(folder):
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer = Tokenizer(models.WordLevel({w: i for i, w in enumerate(WORD_LOGITS)}, "<unk>"))
    tokenizer.normalizer = normalizers.Replace("@USER", "")
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.enable_truncation(MAX_TOKENS)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"model_max_length": MAX_TOKENS}))
    config = {"olid_format_version": 1, "level_labels": LABELS}
    (folder / "config.json").write_text(json.dumps(config))

    graph = helper.make_graph(
        [
            helper.make_node("Gather", ["table", "input_ids"], ["by_word"]),
            helper.make_node("ReduceMax", ["by_word"], ["level_logits"], axes=[1], keepdims=0),
        ],
        "keywords",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["batch", "length"])],
        [helper.make_tensor_value_info("level_logits", TensorProto.FLOAT, ["batch", 7])],
        [numpy_helper.from_array(np.array(list(WORD_LOGITS.values()), np.float32), "table")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, folder / "model.onnx")
    return folder


# The seven above | insult profanity threat identity_attack sexual self_harm | english
_CALM = [0, -4, 0, -1, 0, -1, -1, -5, -5, -5, -5, -5, -5, -5]
MODERATION_LOGITS = {
    "<pad>": _CALM,
    "<unk>": _CALM,
    "idiot": [0, 4, 2, -1, 2, -1, -1, 3, -2, -5, -5, -5, -5, -5],
    "clowns": [0, 0.5, 2, -1, 0, 2, -1, 0.2, -5, -5, -5, -5, -5, -5],
    "damn": [0, 2, 0, 2, 0, -1, 1, -3, 4, -5, -5, -5, -5, -5],
    "stab": [0, 3, 2, -1, 2, -1, -1, -2, -5, 3, -5, -5, -5, -5],
    "vermin": [0, 3, 2, -1, 0, 2, -1, 2, -5, -5, 3, -5, -5, -5],
    "nudes": [0, 2, 2, -1, 2, -1, -1, -3, -5, -5, -5, 3, -5, -5],
    # NOT, at 0.27, so that only a lowered threshold flags it.
    "meh": [0, -1, *_CALM[2:]],
    # NOT, with self_harm. With "stab", it is a disclosure that is also taken for a threat.
    "hopeless": [*_CALM[:-2], 3, -5],
}


def moderation_checkpoint(folder, local_logits=False):
    """The same, with all that the default model answers: categories and spans.

    It reads English, so a post such as "спасибо" has a passage in another language. With
    `local_logits`, it also scores each word as a passage.
    """
    keyword_checkpoint(folder)
    words = {word: index for index, word in enumerate(MODERATION_LOGITS)}
    tokenizer = Tokenizer(models.WordLevel(words, "<unk>"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"olid_format_version": 2, "any_length": True, "span_threshold": 0.5}
    config["languages"] = ["en"]
    (folder / "config.json").write_text(json.dumps(config | KNOWN.to_settings()))

    constants = {
        "table": np.array(list(MODERATION_LOGITS.values()), np.float32),
        "off": np.array(1),
        "one_token": np.array([0, 1]),
    }
    graph = helper.make_graph(
        [
            helper.make_node("Gather", ["table", "input_ids"], ["by_word"]),
            helper.make_node("ReduceMax", ["by_word"], ["level_logits"], axes=[1], keepdims=0),
            helper.make_node("Gather", ["by_word", "off"], ["token_logits"], axis=2),
            helper.make_node("ArgMax", ["token_logits"], ["worst"], axis=1),
            helper.make_node("Add", ["worst", "one_token"], ["passage"]),
            *[helper.make_node("Identity", ["by_word"], ["local_logits"])] * local_logits,
        ],
        "keywords",
        [
            helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "length"])
            for name in ("input_ids", "attention_mask")
        ],
        [helper.make_tensor_value_info("level_logits", TensorProto.FLOAT, ["batch", 14])],
        [numpy_helper.from_array(values, name) for name, values in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, folder / "model.onnx")
    return folder
