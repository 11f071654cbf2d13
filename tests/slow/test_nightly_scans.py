"""What a night reads, by the figures that Spark keeps for its own SQL page."""

import spec_metrics as sm
from tests.support.nightly_cases import as_of, day, job, save, traffic


def each(sequence):
    return [sequence.apply(position) for position in range(sequence.size())]


def source_files_read(spark, action):
    """For each scan of a table with the column `prediction`, the number of files that it read."""
    store = spark._jsparkSession.sharedState().statusStore()

    def executions():
        spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
        return store.executionsList()

    last = executions().last().executionId()
    action()
    files = []
    for number in range(last + 1, executions().last().executionId() + 1):
        if store.execution(number).isEmpty():
            continue
        values = each(store.executionMetrics(number).toSeq())
        for node in each(store.planGraph(number).allNodes()):
            if node.name().startswith("Scan") and "prediction#" in node.desc():
                ids = {
                    m.accumulatorId()
                    for m in each(node.metrics())
                    if "of files read" in m.name() and "size" not in m.name()
                }
                files += [int(pair._2()) for pair in values if pair._1() in ids]
    return files


def test_a_night_reads_the_same_source_files_at_ten_times_the_history(spark, tmp_path):
    read = []
    for n_days in (10, 100):
        settings = job(tmp_path / str(n_days), periods=["day", "28d"], calibration_days=14)
        rows = as_of(traffic(range(11 - n_days, 11), 20), 10)
        save(rows, settings["source"], partition_by=["judged_on"])
        sm.run(settings, spark=spark, end=day(9))
        read.append(
            source_files_read(spark, lambda s=settings: sm.run(s, spark=spark, date=day(10)))
        )
    # One file for the day, and one for each of the three late_label_days before it.
    assert read[0] == read[1] == [4]
