"""Holding figures to limits."""
