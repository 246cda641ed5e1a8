"""The kinds of agent that a run can be given."""
