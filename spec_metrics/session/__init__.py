"""Finding a Spark session, or starting an engine."""
