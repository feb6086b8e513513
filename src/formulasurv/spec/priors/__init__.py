"""Each parameter's prior: the one that was stated, or a default that suits the data."""
