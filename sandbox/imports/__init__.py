"""Results, requests and traces from elsewhere."""
