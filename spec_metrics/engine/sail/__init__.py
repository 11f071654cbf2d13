"""The local engine, and every patch that makes it private and true to Spark.

Each patch says what Sail does without it. tests/local_engine/test_sail_patches.py fails once a
release of Sail no longer does that, so that the patch can go.
"""
