"""Two judges on the same items."""
