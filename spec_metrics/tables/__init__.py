"""The columns of each stored table, declared once."""
