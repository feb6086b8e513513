"""What users call: `Model`, `Fit` and the comparisons, and how they print."""
