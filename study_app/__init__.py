"""The web application that runs listening studies, and its commands."""
