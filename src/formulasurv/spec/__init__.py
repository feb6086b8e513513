"""A formula and data become a checked model."""
