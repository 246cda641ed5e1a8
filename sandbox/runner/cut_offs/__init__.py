"""Telling whether an attempt that was cut off had been good so far, from what its retry did."""
