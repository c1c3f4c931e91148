"""A simulated controller board, on which the real firmware runs."""
