"""Derives the flag tables from the source of the engines, without importing or running it."""
