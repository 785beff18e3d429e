"""The study app's commands. Each imports its heavy dependencies only when it runs."""
