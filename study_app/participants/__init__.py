"""Participant records, their counts and quality flags, and their routes."""
