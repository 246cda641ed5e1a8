"""A world made from a service that the user has: its process, its database and its tools."""
