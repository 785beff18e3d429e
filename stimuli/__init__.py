"""Construction of stimuli: taste targets, audio features and their matching."""
