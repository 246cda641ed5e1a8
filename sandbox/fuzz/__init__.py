"""`sandbox fuzz`: searching generated cases for failures, and shrinking each one."""
