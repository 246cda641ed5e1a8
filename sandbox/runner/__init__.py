"""Many trials: workers, timeouts, crashes and resuming."""
