"""Conversion of a PsyToolkit survey script to a study directory."""
