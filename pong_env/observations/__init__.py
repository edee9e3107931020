"""What a player sees: states, images, handicaps, stacks and transforms."""
