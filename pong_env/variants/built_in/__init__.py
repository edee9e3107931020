"""The variants that `variant=NAME` gives. Each file works as it is, if you copy it."""
