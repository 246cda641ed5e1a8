"""From real arrivals to cases: imports, human labels, judges and triage."""
