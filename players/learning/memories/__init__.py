"""What value learners remember: replay, and episodic tables."""
