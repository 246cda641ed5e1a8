"""HTML pages, and the views that they share."""
