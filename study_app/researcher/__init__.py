"""The researcher's dashboard: login, study pages, jobs and downloads."""
