"""An ONNX checkpoint whose answers can be worked out by hand, and that needs no torch.

Each logit is the largest that any word of the post gives it.
"""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from olid_hf.heads import LABELS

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
