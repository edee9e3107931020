"""Showing games to people: GIFs, videos, and the window with its panels."""
