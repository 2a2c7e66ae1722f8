"""How the built-in models, `default` and `fast`, are made. The papers' systems use none of it.

`recipes.py` has their settings, and `distillation.py` runs the training. That draws `examples.py`
from the corpora, `written_posts.py` and `teachers.py`, and gives them to the loss in `student.py`.
`vocabulary.py` and `normalizer.py` make the tokenizer.
"""
