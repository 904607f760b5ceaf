"""The SQL sink, against real databases."""
