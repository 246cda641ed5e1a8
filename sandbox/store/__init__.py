"""Runs on disk: append-only journals, and SQL over them."""
