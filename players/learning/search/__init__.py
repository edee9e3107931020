"""Searching the game with a learnt value."""
