"""From text to syntax. Nothing here reads data."""
