"""Writes the script that a job runs."""
