"""The databases that a world can live in."""
