"""Exact search of the game: which positions are won, and for whom."""
