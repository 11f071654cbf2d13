"""The command line, on the session that spark-submit provides.

spark-submit jobs/spark_submit.py run conf/nightly.yaml --date 2026-12-24
"""

from spec_metrics.cli.main import main

if __name__ == "__main__":
    main()
