"""The in-memory SQLite back end."""
