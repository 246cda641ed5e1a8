"""The types that every other package shares: tables, cases, records and the protocols."""
