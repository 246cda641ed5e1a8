"""`sandbox lock`: signing a suite, and finding what has changed since."""
