"""Users' tables and labels, expressions over them, and the bundled data sets."""
