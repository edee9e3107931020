"""A page or a figure about some runs."""
