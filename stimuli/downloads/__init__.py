"""Published material, downloaded on request and checked against pinned checksums."""
