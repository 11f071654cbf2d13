"""Files of this machine for the local engine, with the types and refusals that Spark gives."""
