"""`sandbox replay`: a stored run's calls, graded by today's suite."""
