"""The charts, for the page and as Matplotlib figures."""
