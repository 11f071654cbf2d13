"""A tally in, result frames out. No Spark."""
