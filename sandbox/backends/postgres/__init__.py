"""Worlds in a real PostgreSQL server."""
