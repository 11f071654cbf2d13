"""Finding a Spark session, or starting a local one."""
