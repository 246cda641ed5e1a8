"""What a run records, and its statistics: pure functions of a manifest and its results."""
