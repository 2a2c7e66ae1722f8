"""Labelling text with a saved checkpoint."""
