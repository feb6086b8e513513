"""Tables of parameters, and the draws in ArviZ's form."""
