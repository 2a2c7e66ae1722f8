"""Scores, intervals, thresholds, audits and figures."""
