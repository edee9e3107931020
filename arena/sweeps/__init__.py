"""A grid of settings and seeds: its runs, and their results as tables and a plot."""
