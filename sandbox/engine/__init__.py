"""One trial: the world, the prepared case, and the gateway that every call passes."""
