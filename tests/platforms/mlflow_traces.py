"""Lets MLflow trace and judge eight synthetic items, and measures the judge: `mlflow_traces.py`.

It leaves the counts in counts.json, once for MLflow's frame and once for that frame as a file.
"""

import json
from pathlib import Path

import mlflow
import yaml
from mlflow.entities import AssessmentSource, Feedback
from mlflow.genai.scorers import scorer

import spec_metrics as sm

# What the mock judge and a person say to "is it grounded?". For None the judge raises an error.
ITEMS = [
    ("no", "no"),
    ("no", "no"),
    ("yes", "no"),
    ("no", "yes"),
    ("yes", "yes"),
    (None, "no"),
    ("yes", None),
    ("no", None),
]


def judged_traces():
    @scorer
    def grounded(inputs):
        verdict = ITEMS[inputs["item"]][0]
        if verdict is None:
            raise TimeoutError("The mock judge gave no answer.")
        source = AssessmentSource(source_type="LLM_JUDGE", source_id="mock-judge")
        return Feedback(value=verdict, source=source)

    @scorer
    def short(outputs):
        return len(outputs) < 100

    mlflow.set_tracking_uri("sqlite:///mlflow.db")
    mlflow.set_experiment("answers")
    data = [{"inputs": {"item": item}, "outputs": "An answer."} for item in range(len(ITEMS))]
    mlflow.genai.evaluate(data=data, scorers=[grounded, short])
    mlflow.flush_trace_async_logging()

    person = AssessmentSource(source_type="HUMAN", source_id="reviewer")
    for trace in mlflow.search_traces(return_type="list"):
        verdict, label = ITEMS[trace.data.spans[0].inputs["item"]]
        given = {"trace_id": trace.info.trace_id, "value": label, "source": person}
        if verdict and label and verdict != label:
            [judged] = trace.search_assessments(name="grounded")
            mlflow.override_feedback(assessment_id=judged.assessment_id, **given)
        elif label:
            mlflow.log_feedback(name="grounded", **given)
    return mlflow.search_traces()


def counts(traces):
    settings = yaml.safe_load(sm.init(traces, design="random"))
    totals = sm.evaluate(**settings | {"source": traces, "output": None}).totals
    return totals[["model", "tp", "fn", "fp", "tn", "n_rows", "n_no_verdict"]].to_numpy().tolist()


if __name__ == "__main__":
    frame = judged_traces()
    frame.to_json("traces.jsonl", orient="records", lines=True)
    Path("counts.json").write_text(json.dumps([counts(frame), counts("traces.jsonl")]))
