"""Figures of the perception report. Importing a module of this package imports matplotlib."""
