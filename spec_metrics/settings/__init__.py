"""The validated settings of a job, from a YAML file or from keywords."""
