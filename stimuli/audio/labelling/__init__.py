"""Taste labellers: a ridge regression on features, or a transformer on audio."""
