"""Where a tool call is carried out."""
