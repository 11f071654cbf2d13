"""All knowledge of input formats."""
