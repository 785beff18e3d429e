"""Matching of taste targets to a labelled corpus, and the resulting study directory."""
