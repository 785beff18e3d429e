"""The paper's audio features, numerically equal to librosa 1.1's at its default settings."""
