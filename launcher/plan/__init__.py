"""Chooses a backend and a script for each job."""
