"""Measures the models, and writes this repository's tables. Run `python -m benchmarks`."""
