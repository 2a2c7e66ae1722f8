"""Labelling a whole file or stream: where users' rows meet a `Classifier`."""
