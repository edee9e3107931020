"""Many runs with one purpose: what sweeps, tuning and comparisons share, and the last two."""
