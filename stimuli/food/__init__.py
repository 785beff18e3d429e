"""Taste targets from food chemistry: compounds, then foods, then dishes."""
