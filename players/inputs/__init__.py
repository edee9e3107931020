"""How observations become a built-in network's inputs: the up-down flip, scaling and pooling."""
