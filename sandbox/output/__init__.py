"""Output that several commands share: terminal text, a run's JSON and JUnit, and HTML."""
