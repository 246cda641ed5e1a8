"""Whether a suite would catch a bad agent, and pass a good one that works another way."""
