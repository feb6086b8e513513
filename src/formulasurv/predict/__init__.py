"""Quantities from draws: linear predictors, simulated responses, means and curves."""
