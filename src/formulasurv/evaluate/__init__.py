"""Summaries, checks and comparisons of fits."""
