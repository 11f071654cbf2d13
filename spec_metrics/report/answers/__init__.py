"""What a reader asks, answered in plain sentences."""
