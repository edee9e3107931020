"""What a player is: Player, Learner, Policy and Experience."""
