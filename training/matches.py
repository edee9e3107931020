"""Matches are played by the engine, and offered to users beside `train`."""

from ..engine.matches import MatchResult, match

__all__ = ["MatchResult", "match"]
