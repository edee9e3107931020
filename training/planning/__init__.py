"""From settings to players: resolving the spec of a run, comparing two, and building one."""
