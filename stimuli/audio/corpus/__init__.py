"""A corpus and its audio: music directories, segment locations, credits and the table."""
