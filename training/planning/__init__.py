"""From settings, or from a save, to a run that is checked and ready to start."""
