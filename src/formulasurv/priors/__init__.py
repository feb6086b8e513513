"""Prior distributions, their notation, and the defaults."""
