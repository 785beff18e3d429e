"""Site operations: deployment, external checks, backup and restore."""
