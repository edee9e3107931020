"""Where shards and jobs run: this process, other processes, or a Ray cluster."""
