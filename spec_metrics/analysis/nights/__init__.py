"""What earlier runs left, and what a new one must restate."""
