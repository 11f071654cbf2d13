"""Everything that uses Spark, as a script that needs only the package: `workload.py INPUTS WORK`.

It leaves its results in WORK/results.json, where they are compared with the local engine's.
Any further arguments name the only parts to run.
"""

import json
import sys
import warnings
from pathlib import Path

import pandas as pd

import spec_metrics as sm
from spec_metrics.engine.choice import get_session
from spec_metrics.engine.kinds import LOCAL, engine_of
from spec_metrics.settings.loading import load_settings

SETTINGS = Path(__file__).parents[2] / "conf" / "nightly.yaml"
DAY = "2026-03-04"
SCHEMA = "workload_results"
SCORES = {"column": "p_fail", "positive_when": ">= 0.5"}
# Each is both a piece of the workload and a test on every platform.
RESULTS = [
    *("evaluate", "evaluate_roc", "evaluate_to_spark", "evaluate_pandas"),
    *("run", "gate", "compare", "disagreements", "sample", "check"),
    *("query", "misjudged", "init", "paired_arms", "clusters", "whole_clusters"),
    *("agreement", "skipped_rows", "top_up", "grades", "graded_agreement"),
]
MISTAKES = {
    "misspelled_column": ({"strata": ["langauge"]}, "InputError", "Did you mean 'language'"),
    "unknown_column_in_where": ({"where": "langauge = 'de'"}, "SettingsError", "langauge"),
    "bad_syntax_in_where": ({"where": "language = = 'de'"}, "SettingsError", "`where`"),
    "bad_query": ({"query": "SELECT langauge FROM input"}, "SettingsError", "columns of `input`"),
    "missing_table": ({"source": "no_such.verdicts"}, "InputError", "no_such.verdicts"),
    "missing_path": ({"source": "{inputs}/absent"}, "InputError", "does not exist"),
    "broken_file": ({"source": "{inputs}/broken.parquet"}, "InputError", "broken.parquet"),
    "foreign_output": ({"output": "{inputs}/foreign"}, "OutputError", "left untouched"),
}


def records(frame):
    kept = frame.drop(
        columns=["run_id", "checked_at", "drawn_at", "labelling_file"], errors="ignore"
    ).astype(object)
    rows = kept.where(kept.notna(), None).to_dict("records")
    return json.loads(json.dumps(rows, default=str))


def collected(frame):
    return pd.DataFrame([row.asDict() for row in frame.collect()])


def evaluations(spark, inputs):
    job = {
        "model": "judge",
        "failure_type": "check",
        "strata": ["language"],
        "prediction": SCORES,
        "label": {"column": "human", "positive": ["fail"], "negative": ["pass"]},
        "spark": spark,
    }
    dated = {"date": "judged_at", "timezone": "Asia/Tokyo", "periods": ["day", "week"]}
    joined = {"audit": inputs / "human_labels.csv", "id": ["item_id"]}
    result = sm.evaluate(inputs / "verdicts", design="by_flag", **job, **dated, **joined)
    rows = pd.read_parquet(inputs / "joined.parquet")
    weighted = rows.assign(weight=1.0 + rows["item_id"] % 7, flag=rows["p_fail"] >= 0.5)
    claims = rows.assign(answer=rows["item_id"] // 4)
    by_answer = {"design": "random", "id": "item_id", "cluster": "answer"}
    return {
        "clusters": sm.evaluate(claims, **job, **by_answer).metrics,
        "whole_clusters": sm.sample(claims.assign(human=""), 200, **job, **by_answer).queue,
        "evaluate": result.metrics,
        "evaluate_roc": result.roc,
        "evaluate_to_spark": collected(result.to_spark()),
        "evaluate_pandas": sm.evaluate(
            weighted, design="weighted", **job | {"prediction": "flag"}, **dated
        ).metrics,
    }


def job_on_paths(inputs, **changes):
    paths = {"source": inputs / "verdicts", "audit": inputs / "human_labels"}
    return load_settings(SETTINGS, **paths | changes)


def decisions(spark, inputs, work):
    # The example's `output` is in a catalog, and the local engine has none.
    job = job_on_paths(inputs, **({"output": None} if engine_of(spark) == LOCAL else {}))
    comparison = sm.compare(job, "new", "old", design="random", spark=spark)
    arms = sm.compare(job, by="judge", paired_on=job.id, design="random", spark=spark)
    sm.sample(job, 240, seed=7, show=["product"], output=work / "queue", spark=spark)
    return (
        {
            "compare": comparison.differences,
            "paired_arms": arms.differences,
            "disagreements": comparison.disagreements,
            "sample": collected(spark.read.format("delta").load(f"{work}/queue/audit_queue")),
            "check": sm.check(job, spark=spark),
            "misjudged": sm.misjudged(job, show=["product"], prediction=SCORES, spark=spark),
        }
        | exports(spark, inputs, work)
        | labelling(spark, inputs, work)
        | grading(spark)
    )


def labelling(spark, inputs, work):
    job = {"source": inputs / "verdicts", "where": "judge = 'new'", "prediction": SCORES}
    job |= {"design": "by_flag", "id": "item_id", "on_duplicate": "majority", "annotator": "who"}
    job |= {"audit": work / "sheets", "output": work / "labelled"}
    file = work / "sheets" / "first.csv"
    sm.sample(job, 200, file=file, spark=spark)
    done = pd.read_csv(file)[["item_id"]][20:150]
    votes = [done.assign(who=who, label=done["item_id"] % who == 0) for who in (2, 4)]
    pd.concat(votes).to_csv(file, index=False)
    result = sm.evaluate(**job, spark=spark)
    return {
        "agreement": result.agreement,
        "skipped_rows": result.metrics,
        "top_up": sm.sample(job, 100, spark=spark).queue,
    }


def grading(spark):
    rows = pd.DataFrame({"id": range(300)})
    votes = [
        rows[:n].assign(who=who, label=rows["id"] // step % 3)
        for who, n, step in (("bo", 200, 4), ("cy", 90, 5), ("ana", 60, 3))
    ]
    job = {"id": "id", "annotator": {"column": "who", "experts": "ana"}, "design": "random"}
    job |= {side: {"scale": [0, 1, 2]} for side in ("prediction", "label")}
    source = rows.assign(prediction=["0", "1.00", " 2"] * 100)
    result = sm.evaluate(source, audit=pd.concat(votes), spark=spark, **job)
    return {"grades": result.metrics, "graded_agreement": result.agreement}


def exports(spark, inputs, work):
    def trace(item):
        said = {"LLM_JUDGE": item % 2, "HUMAN": item % 3}
        assessments = [
            {
                "assessment_name": "grounded",
                "source": {"source_type": kind, "source_id": "a"},
                "create_time": "2026-03-04T10:00:00Z",
                "valid": True,
                "feedback": {"value": "yes" if is_good else "no"},
            }
            for kind, is_good in said.items()
        ]
        return {"trace_id": f"t{item}", "assessments": assessments}

    traces = work / "traces.json"
    traces.write_text(json.dumps([trace(item) for item in range(30)], indent=2))
    (work / "job.yaml").write_text(sm.init(traces, design="random", spark=spark))
    proposal = sm.init(inputs / "verdicts", audit=inputs / "human_labels", spark=spark)
    return {
        "query": sm.run(work / "job.yaml", output=work / "of_traces", spark=spark).metrics,
        "init": pd.DataFrame({"line": proposal.splitlines()}),
    }


def night_on_paths(spark, inputs, work):
    job = job_on_paths(inputs, output=work / "results")
    metrics = sm.run(job, date=DAY, spark=spark).metrics
    return {"run": metrics, "gate": sm.gate(job, date=DAY, spark=spark).alerts}


def nights_in_a_catalog(spark, inputs):
    """The second night replaces rows of the first, and so ends as one night alone does."""
    spark.sql("CREATE SCHEMA workload")
    spark.sql(f"CREATE TABLE workload.verdicts USING delta LOCATION '{inputs / 'verdicts'}'")
    job = job_on_paths(inputs, source="workload.verdicts", output=SCHEMA)
    sm.run(job, date="2026-03-03", prediction=SCORES, spark=spark)
    assert spark.table(f"{SCHEMA}.roc").count() > 0
    sm.run(job, date=DAY, spark=spark)
    return records(collected(spark.table(f"{SCHEMA}.metrics")))


def refusals(spark, inputs, work):
    job = {"source": inputs / "verdicts", "audit": inputs / "human_labels", "stratified_by": []}
    found = {}
    for name, (mistake, _, _) in MISTAKES.items():
        given = {
            k: v.format(inputs=inputs) if isinstance(v, str) else v for k, v in mistake.items()
        }
        try:
            sm.run(SETTINGS, spark=spark, **job | {"output": work / "unused"} | given)
        except Exception as error:
            found[name] = [type(error).__name__, str(error)]
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore", sm.SpecMetricsWarning)
    inputs, work = map(Path, sys.argv[1:3])
    spark, asked = get_session(), sys.argv[3:]
    parts = {
        "evaluations": lambda: evaluations(spark, inputs),
        "decisions": lambda: decisions(spark, inputs, work),
        "night": lambda: night_on_paths(spark, inputs, work),
    }
    results = {
        name: records(frame) for part in asked or parts for name, frame in parts[part]().items()
    }
    if not asked:
        results |= refusals(spark, inputs, work)
        results["run_in_a_catalog"] = nights_in_a_catalog(spark, inputs)
        results["output"] = str(work / "results")
        results["session"] = [type(spark).__module__, spark.version]
    (work / "results.json").write_text(json.dumps(results))
