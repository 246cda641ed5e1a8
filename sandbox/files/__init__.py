"""Reading what users write: YAML, JSON and CSV files, and references to their code."""
