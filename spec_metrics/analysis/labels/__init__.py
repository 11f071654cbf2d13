"""How far the labels themselves can be trusted."""
