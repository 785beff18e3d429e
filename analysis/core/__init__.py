"""Code shared by the stimuli, study_app and analysis packages."""
