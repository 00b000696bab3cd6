"""What was measured: points, evals, metrics, series and their provenance."""
