"""`sandbox show` and `sandbox sql`: looking at stored runs."""
