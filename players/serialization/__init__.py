"""A player's state as a tree of arrays and plain values, and back."""
