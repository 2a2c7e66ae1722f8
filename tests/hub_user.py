"""What someone does with pushed models, run as a process of its own by test_portable.py.

hub_user.py with-package|without-package TEXTS_JSON SAVE_FOLDER NAME...
"""

import importlib
import json
import sys
from pathlib import Path


def main(mode, texts, save_folder, *names):
    if mode == "with-package":
        importlib.import_module("olid_hf")
        options = {}
    else:
        sys.modules["olid_hf"] = None
        options = {"trust_remote_code": True}

    from transformers import AutoModel, AutoTokenizer, pipeline

    texts, found = json.loads(texts), {}
    for name in names:
        model = AutoModel.from_pretrained(name, **options)
        tokenizer = AutoTokenizer.from_pretrained(name, **options)
        classify = pipeline("text-classification", name, top_k=None, **options)
        inputs = tokenizer(texts, padding=True, return_tensors="pt")
        # For a stock encoder, AutoModel gives the encoder without its head.
        head = classify.model if model.config.model_type == "bert" else model
        found[name] = {"output": head(**inputs).logits.tolist(), "pipeline": classify(texts)}
        if save_folder:
            copies = {"": head, "-fold": head.member(1)} if hasattr(head, "member") else {"": head}
            for suffix, copy in copies.items():
                for part in (copy, tokenizer):
                    part.save_pretrained(Path(save_folder, Path(name).name + suffix))
    print(json.dumps({"found": found, "ran_remote_code": "transformers_modules" in sys.modules}))


if __name__ == "__main__":
    main(*sys.argv[1:])
