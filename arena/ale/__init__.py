"""Playing the real Atari Pong, in the Arcade Learning Environment."""
