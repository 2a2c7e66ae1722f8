"""Writes this repository's README table, results page and cards. It is not shipped."""
