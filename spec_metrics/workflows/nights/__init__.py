"""What earlier runs left, which days a new one counts, and which periods it restates."""
