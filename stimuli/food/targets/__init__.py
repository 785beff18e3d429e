"""Targets from food vectors: blended from recipes, or picked to span the tastes."""
