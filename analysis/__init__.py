"""Turns files into findings."""
