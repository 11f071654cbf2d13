"""Result frames in, charts and HTML out."""
