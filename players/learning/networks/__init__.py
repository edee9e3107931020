"""What every learner with a network shares: building it, playing it and its optimizer."""
