"""Standard rows to additive sums."""
