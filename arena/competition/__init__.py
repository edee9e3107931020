"""Tournaments: who enters, a process for each entry with code, and the table of results."""
