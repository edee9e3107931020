"""Intervals, significance tests, ratings and equilibria."""
