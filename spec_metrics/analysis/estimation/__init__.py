"""From cells to the rows of `metrics`."""
