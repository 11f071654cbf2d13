"""Count cells in, result frames out. No Spark."""
