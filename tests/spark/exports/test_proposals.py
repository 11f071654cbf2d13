"""`init` on tables that no recipe knows."""

import pandas as pd
import pytest
import yaml

import spec_metrics as sm

N = 60
TICKETS = pd.DataFrame(
    {
        "Ticket No": range(100, 100 + N),
        "createdAt": [f"2026-03-{1 + i % 20:02} 10:00" for i in range(N)],
        "text": [f"A long question, number {i}" for i in range(N)],
        "queue": ["billing", "on: call # 2", "sales"] * (N // 3),
        "latency_ms": range(N),
        "llm_verdict": ["bad", "good", "good", "good"] * (N // 4),
        "reviewer": ["r1"] * 20 + [None] * (N - 20),
        "reviewer_decision": ["bad", "good"] * 10 + [None] * (N - 20),
    }
)


@pytest.fixture
def tickets(tmp_path):
    TICKETS.to_csv(tmp_path / "tickets.csv", index=False)
    return str(tmp_path / "tickets.csv")


def test_columns_are_proposed_and_their_values_listed(spark, tickets):
    text = sm.init(tickets, spark=spark)
    job = yaml.safe_load(text)
    assert (job["prediction"]["column"], job["label"]["column"]) == (
        "llm_verdict",
        "reviewer_decision",
    )
    assert (job["id"], job["date"], job["strata"]) == (["Ticket No"], "createdAt", ["queue"])
    assert "'good' (45), 'bad' (15)" in text


def test_check_names_all_that_is_left_open_and_then_the_file_runs(spark, totals, tickets, tmp_path):
    text, job = sm.init(tickets, spark=spark), tmp_path / "job.yaml"
    job.write_text(text)
    with pytest.raises(sm.SettingsError) as raised:
        sm.check(job, spark=spark)
    assert all(key in str(raised.value) for key in ("design", "prediction", "label"))

    text = text.replace("positive: []", "positive: [bad]").replace(
        "negative: []", "negative: [good]"
    )
    settings = yaml.safe_load(text) | {"design": "random", "output": None}
    assert totals(sm.evaluate(spark=spark, **settings), "period")["all"] == (5, 5, 0, 10)


def test_the_positive_class_is_not_guessed_even_from_booleans(spark):
    rows = pd.DataFrame({"judge_passed": [True, False] * 5, "human_passed": [True, None] * 5})
    with pytest.raises(sm.SettingsError, match="positive"):
        sm.check(yaml.safe_load(sm.init(rows, design="random", spark=spark)), source=rows)


def test_an_audit_apart_is_joined_on_the_id_that_both_have(spark):
    labels = TICKETS[["Ticket No", "reviewer", "reviewer_decision"]].dropna()
    source = TICKETS.drop(columns=["reviewer", "reviewer_decision"]).assign(trace_id=range(N))
    job = yaml.safe_load(sm.init(source, audit=labels, spark=spark))
    assert (job["id"], job["label"]["column"]) == (["Ticket No"], "reviewer_decision")


def test_a_table_s_text_cannot_add_settings(spark):
    rows = pd.DataFrame(
        {"verdict: x\ndesign: random": ["a\ndesign: random", "b\u2028output: x"] * 5}
    )
    job = yaml.safe_load(sm.init(rows, spark=spark))
    assert (job["design"], job["output"]) == (None, "./results")
    assert job["prediction"]["column"] == rows.columns[0]


def test_other_outcomes_are_offered_and_never_made_strata(spark):
    words = ["complied", "refused"] * 10
    names = ["annotation_1", "final_label", "keyword_label", "gpt4_label"]
    rows = pd.DataFrame({"agreement": [True, False] * 10} | dict.fromkeys(names, words))
    text = sm.init(rows, spark=spark)
    job = yaml.safe_load(text)
    assert (job["prediction"]["column"], job["label"]["column"]) == ("gpt4_label", "final_label")
    assert job["strata"] == []
    assert "'annotation_1', 'keyword_label'" in text
