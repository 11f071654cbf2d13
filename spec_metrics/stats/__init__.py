"""Arrays in, arrays out. An undefined value is NaN."""
