"""The command-line interface, assembled from the commands of each package."""
