"""Errors, the terminal, spelling, secrets and other help that knows nothing of benchmarks."""
