"""The shared page: its scripts, and turning networks into data that they can run."""
