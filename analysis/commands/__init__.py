"""Analysis commands, and the options and console output that all commands share."""
