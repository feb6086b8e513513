"""The response: its records, and how they were observed."""
