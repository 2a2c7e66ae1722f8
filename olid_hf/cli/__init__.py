"""Argument parsing and display."""
