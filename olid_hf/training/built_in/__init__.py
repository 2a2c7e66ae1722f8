"""How the built-in models, `default` and `fast`, are made. The papers' systems use none of it.

`recipes.py` has their settings, and `distillation.py` runs the training, in rounds. For each round,
`mix.py` chooses posts from the corpora and from `written_posts.py`, and `teachers.py` completes
their labels. `examples.py` makes training examples of them, and `student.py` has the loss.
`vocabulary.py` and `normalizer.py` make the tokenizer.
"""
