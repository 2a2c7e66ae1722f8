"""Labelled posts: the public corpora, their folds, and the model-written ones."""
