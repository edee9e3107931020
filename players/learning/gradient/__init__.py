"""Learning by gradient descent: losses, minibatches and steps over shards."""
