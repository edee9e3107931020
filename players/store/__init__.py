"""Naming, loading and saving players."""
