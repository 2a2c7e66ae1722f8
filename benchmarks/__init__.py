"""Measurements of speed, memory, long posts and reasons. Run `python -m benchmarks`."""
