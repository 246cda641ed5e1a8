"""`sandbox review`: people label trials, and promote failures to cases."""
