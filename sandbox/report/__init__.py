"""The evidence report that `sandbox report` writes, as a page or as Markdown."""
