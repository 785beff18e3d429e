"""Taste classification of compounds, by the light model, a transformer or released predictions."""

# In the order of FART's outputs.
CLASSES = ("bitter", "sour", "sweet", "umami", "undefined")
