"""The gates that a run must clear."""
