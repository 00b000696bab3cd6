"""Takes what ended jobs left into the archive."""
