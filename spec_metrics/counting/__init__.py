"""Spark DataFrames in, the entries of a tally out. No statistics."""
