"""Playing games: the one frame loop, its sides, rollout buffers, shards and matches."""
