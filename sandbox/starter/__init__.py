"""What a new project starts with: example files, and JSON Schemas for its editor."""
