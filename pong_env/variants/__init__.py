"""Variants of the game: rules with code of their own, in plain numpy."""
