"""Stored studies: their designs, audio files and wording history."""
