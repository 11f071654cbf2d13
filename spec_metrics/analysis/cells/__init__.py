"""The additive state: cells, how they merge, and the periods that they add up to."""
