"""Finding a session, or starting an engine: Spark on a JVM, or Sail in this process."""
