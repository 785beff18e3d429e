"""Parser for PsyToolkit survey scripts and wide tables, shared by import and analysis."""
