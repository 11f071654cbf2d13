"""Spark DataFrames in, count cells out. No statistics."""
