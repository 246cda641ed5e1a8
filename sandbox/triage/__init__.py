"""`sandbox triage`: a run's failures, clustered and ranked."""
