"""Users' Spark SQL, written again so that Sail gives Spark's answer, or refused.

Nothing of the user's text reaches Sail as it stands. Each name is looked up here, each value has
the type that Spark gives it, and each conversion is spelled out. Only forms that are listed run,
and tests/two_engines/test_sql.py holds each of them to Spark. It also fails once Sail no longer
needs one of the rewrites.
"""
