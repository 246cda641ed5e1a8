"""The databases that a world can live in, and where its tables come from."""
