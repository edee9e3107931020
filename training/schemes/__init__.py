"""Opponent schemes: a fixed pair, self-play, and leagues."""
