"""Tournaments: who enters, guarding against entries that fail, and the table of results."""
