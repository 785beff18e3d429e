"""Commands that build stimuli. Each imports its implementation only when it runs."""
