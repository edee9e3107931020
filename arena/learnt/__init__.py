"""Pictures of what a player has learnt, for a report or a paper."""
