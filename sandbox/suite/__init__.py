"""A folder of cases with its suite.yaml."""
