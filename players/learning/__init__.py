"""What the algorithms share: returns, networks, the optimizer, replay and populations."""
