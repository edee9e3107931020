"""Playing a run: its rounds, epochs, limits and display."""
