"""All knowledge of the job's tables and their commits."""
