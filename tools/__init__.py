"""Programs that keep the project up to date. They are not installed with it."""
