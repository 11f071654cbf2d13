"""How often the intervals hold the truth. docs/coverage.md has the results."""
