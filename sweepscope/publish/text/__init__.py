"""Words, tables, JSON and Markdown."""
