"""Adapters that make an agent of a framework's own. Each module imports only its framework."""
