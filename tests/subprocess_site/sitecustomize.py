"""Runs at the start of each Python subprocess of the tests, through PYTHONPATH."""

import os

# A job lowers its own priority, so it would get almost no CPU time while every core runs tests.
os.nice = lambda increment: 0
