"""Names, figures and statuses as people read them, the same on every screen."""
