"""Judging a player's moves by the solver's proofs, and the page that shows the result."""
