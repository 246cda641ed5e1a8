"""One trial: the world, its tools, the gateway that every call passes, and grading."""
