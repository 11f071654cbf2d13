"""What Spark really executed, read from its own status store."""

import re
import uuid
from collections import namedtuple

Executed = namedtuple("Executed", "n_jobs n_scans operators")
COSTLY = re.compile("Expand|Python|InPandas|InArrow")


def _items(scala_sequence):
    return [scala_sequence.apply(index) for index in range(scala_sequence.size())]


def executed(spark, action):
    context, store = spark.sparkContext, spark._jsparkSession.sharedState().statusStore()
    group = str(uuid.uuid4())
    context.setJobGroup(group, group)
    try:
        context._jsc.sc().listenerBus().waitUntilEmpty()
        newest = max((run.executionId() for run in _items(store.executionsList())), default=-1)
        action()
        context._jsc.sc().listenerBus().waitUntilEmpty()
    finally:
        context._jsc.clearJobGroup()
    operators = [
        node.name()
        for run in _items(store.executionsList())
        if run.executionId() > newest and run.jobs().nonEmpty()
        for node in _items(store.planGraph(run.executionId()).allNodes())
    ]
    n_scans = sum(name.startswith(("Scan parquet", "BatchScan parquet")) for name in operators)
    return Executed(len(context.statusTracker().getJobIdsForGroup(group)), n_scans, operators)
