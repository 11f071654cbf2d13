"""From a tally to the rows of `metrics`."""
