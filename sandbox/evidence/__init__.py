"""Statistics, gates and comparisons: pure functions of results."""
