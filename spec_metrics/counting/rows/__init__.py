"""A user's table to standard rows."""
