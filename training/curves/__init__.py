"""Runs' metrics as learning curves: reading them, averaging over seeds, and drawing them."""
