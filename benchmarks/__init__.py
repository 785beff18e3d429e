"""Measurements of speed, error rates and coverage. Run each with `python -m benchmarks.NAME`."""
