"""Runs on disk, as append-only journals."""
