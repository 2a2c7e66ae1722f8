"""OLID, users' files, word vectors and generated training text."""
