"""Language models, for whatever needs one: an agent, a customer or a judge."""
