"""`sandbox compare`: two runs, several runs, and proof of a fix."""
