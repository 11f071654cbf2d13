"""`init` proposes nothing that the rows contradict. All tables are synthetic."""

import json

import pandas as pd
import pytest
import yaml

import spec_metrics as sm
from spec_metrics.counting.checks import columns

N = 40
FAILS = ["fail" if i % 4 == 0 else "pass" for i in range(N)]
FLAGS = ["fail" if i % 5 == 0 else "pass" for i in range(N)]
ROWS = pd.DataFrame({"item_id": range(N), "verdict": FLAGS, "human": FAILS})
# Of the numbers under 40, 2 are multiples of 4 and of 5, 8 of 4 alone, and 6 of 5 alone.
CELLS = (2, 8, 6, 24)
HALF = ROWS.assign(human=ROWS["human"].where(ROWS["item_id"] < N / 2))
# These reason on the driver, alike for both engines. The others take each query to the JVM too.
on_the_driver = pytest.mark.local_only


def stack(*frames):
    return pd.concat(frames, ignore_index=True)


def twice(column, **second):
    return stack(ROWS.assign(**{column: "a"}), ROWS.assign(**{column: "b"}, **second))


@pytest.fixture
def proposed(spark):
    def call(rows, audit=None):
        text = sm.init(rows, audit=audit, design="random", spark=spark)
        return yaml.safe_load(text), " ".join(text.replace("\n# ", " ").split())

    return call


@pytest.fixture
def cells(spark, totals):
    """The counts, once the user has filled in what `init` leaves open."""

    def call(job, rows, audit=None):
        words = {"positive": ["fail"], "negative": ["pass"]}
        job = job | {key: job[key] | words for key in ("prediction", "label")} | {"output": None}
        result = sm.evaluate(rows, audit=audit, spark=spark, **job)
        return totals(result)

    return call


@on_the_driver
@pytest.mark.parametrize(
    ("parts", "ids"),
    [
        ({"conversation": lambda n: n // 4, "turn": lambda n: n % 4}, ["conversation", "turn"]),
        # 10 times 8 values would be enough for 40 rows, but each pair is there twice.
        ({"doc_id": lambda n: n // 4, "turn": lambda n: n // 2 % 8}, None),
        ({"trace_id": lambda n: min(n, N - 2)}, None),
        ({"trace_id": lambda n: n // 2, "attempt": lambda n: n % 2}, None),
        ({"trace_id": lambda n: "x" * 120 + str(n)}, ["trace_id"]),
    ],
)
def test_an_id_is_proposed_only_if_it_never_repeats(proposed, parts, ids):
    rows = ROWS.assign(**{name: ROWS["item_id"].map(part) for name, part in parts.items()})
    job, text = proposed(rows.drop(columns="item_id"))
    assert job.get("id") == ids
    assert ("repeats on" in text) == (ids is None)


def test_a_sample_keeps_an_id_s_rows_together_and_repeats_are_counted_exactly(spark):
    rows = spark.range(0, 200, 1, 1).selectExpr("id DIV 2 AS item", "id % 2 = 0 OR id < 6 AS side")
    sizes = columns.some_rows(rows, 500_000, "item")["item"].value_counts()
    assert (set(sizes), 10 < len(sizes) < 60) == ({2}, True)
    assert columns.n_repeats(rows, ["item", "side"]) == 3


@on_the_driver
@pytest.mark.long
def test_one_repeat_is_found_in_a_table_too_large_to_fetch(spark, proposed):
    n_rows = 250_001
    rows = spark.range(n_rows).selectExpr(
        "greatest(id, 1) AS trace_id", "id DIV 5 AS session", "id % 5 AS turn", "id % 2 AS verdict"
    )
    assert columns.all_rows(rows) is None
    ids = proposed(rows)[0]["id"]
    assert rows.select(*ids).distinct().count() == n_rows


@on_the_driver
@pytest.mark.parametrize("has_names", [True, False])
def test_a_row_for_each_annotator_is_settled_by_majority(proposed, cells, has_names):
    votes = HALF.dropna()
    rows = stack(
        HALF.assign(rater=HALF["human"].map(lambda _: "ann", na_action="ignore")),
        votes.assign(rater="bob"),
        votes.assign(rater="cy", human="fail"),
    )
    rows = rows.assign(row_id=rows.index).drop(columns=[] if has_names else "rater")
    job, _ = proposed(rows)
    assert (job["id"], job.get("annotator")) == (["item_id"], "rater" if has_names else None)
    assert cells(job, rows) == (1, 4, 3, 12)


@on_the_driver
def test_annotators_in_an_audit_apart_are_settled_too(proposed, cells):
    labels = twice("reviewer").drop(columns="verdict")
    job, _ = proposed(ROWS.drop(columns="human"), labels)
    assert job["annotator"] == "reviewer"
    assert cells(job, ROWS.drop(columns="human"), labels) == CELLS
    questions = labels.assign(criterion=labels["reviewer"].map({"a": "tone", "b": "facts"}))
    job, text = proposed(ROWS.drop(columns="human"), questions)
    assert "on_duplicate" not in job
    assert f"the id repeats on {N} rows" in text


@on_the_driver
@pytest.mark.parametrize("name", ["model", "llm", "model_name"])
def test_generators_are_told_from_judges(proposed, name):
    by_labels = twice(name, human=FLAGS)
    by_answers = twice(name, human=None).assign(answer=lambda f: [f"No. {n}" for n in f.index])
    for rows in (by_labels, by_answers):
        job, _ = proposed(rows.assign(row_id=rows.index))
        assert (job.get("model"), job["id"], job["strata"]) == (None, ["item_id", name], [name])
    judges = twice(name, verdict=FAILS).assign(response=lambda f: [f"No. {n}" for n in f.index])
    job, _ = proposed(judges)
    assert (job["model"], job["id"], job["strata"]) == (name, ["item_id"], [])


@on_the_driver
def test_without_evidence_no_column_is_declared_the_judge(proposed):
    assert "model" not in proposed(twice("model", human=None))[0]
    assert proposed(twice("system", human=None))[0]["model"] == "?"
    job, _ = proposed(ROWS.assign(model=["a", "b"] * (N // 2)))
    assert (job.get("model"), job["strata"]) == (None, ["model"])


@on_the_driver
def test_generators_show_in_an_audit_apart(proposed):
    rows = twice("model", human=FLAGS)
    job, _ = proposed(rows.drop(columns="human"), rows.drop(columns="verdict"))
    assert (job.get("model"), job["id"]) == (None, ["item_id", "model"])


@on_the_driver
@pytest.mark.parametrize("blank", [None, "none"])
def test_a_judge_s_reason_is_no_failure_type(proposed, cells, blank):
    rows = ROWS.assign(failure_type=["made up" if flag == "fail" else blank for flag in FLAGS])
    job, _ = proposed(rows)
    assert not {"failure_type", "failure_tags"} & job.keys()
    assert (job["strata"], cells(job, rows)) == ([], CELLS)


@on_the_driver
def test_types_on_labelled_failures_are_tags_and_types_on_all_rows_are_types(proposed):
    job, _ = proposed(ROWS.assign(failure_type=["rude" if f == "fail" else None for f in FAILS]))
    assert (job.get("failure_type"), job["failure_tags"]) == (None, "failure_type")
    job, _ = proposed(twice("failure_type", human=FLAGS))
    assert (job["failure_type"], job["id"]) == ("failure_type", ["item_id"])


@on_the_driver
@pytest.mark.parametrize(
    ("full", "sparse", "verdict", "label"),
    [
        (["label"], ["grade"], "label", "grade"),
        (["label", "prediction"], ["escalated"], "prediction", "label"),
        (["label_1", "label_2"], [], "?", "label_1"),
        (["label_ann", "label_bob"], [], "?", "label_ann"),
        (["label", "second_label"], [], "?", "label"),
        (["llm_annotation", "human_judgement"], [], "llm_annotation", "human_judgement"),
        (["model_label", "label"], [], "model_label", "label"),
        ([], ["verdict"], "verdict", "?"),
        ([], ["ann", "bob"], "?", "ann"),
        (["human_agrees", "verdict"], [], "verdict", "?"),
    ],
)
def test_people_and_the_judge_do_not_change_places(proposed, full, sparse, verdict, label):
    outcomes = dict.fromkeys(full, FLAGS) | dict.fromkeys(sparse, HALF["human"])
    job, _ = proposed(ROWS[["item_id"]].assign(**outcomes))
    assert (job["prediction"]["column"], job["label"]["column"]) == (verdict, label)


def test_a_column_for_each_annotator_is_stacked(proposed, cells):
    votes = {"annotator1": FLAGS, "annotator2": FAILS, "annotator `3`": FAILS}
    rows = ROWS.drop(columns="human").assign(**votes)
    job, text = proposed(rows)
    assert "'annotator1', 'annotator2', 'annotator `3`'" in text
    assert cells(job, rows) == CELLS


@on_the_driver
@pytest.mark.parametrize("as_text", [False, True])
def test_an_array_of_objects_is_named_with_a_query_that_reaches_it(spark, cells, as_text):
    votes = [[{"by": "ann", "value": label}] for label in FAILS]
    rows = ROWS.drop(columns="human").assign(
        votes=list(map(json.dumps, votes)) if as_text else votes
    )
    text = sm.init(rows, design="random", spark=spark)
    job = yaml.safe_load(text.replace("# query:", "audit_query:"))
    assert cells(job | {"label": {"column": "votes_value"}}, rows) == CELLS


@on_the_driver
@pytest.mark.parametrize(
    ("values", "missing", "is_rule"),
    [
        ([1, 2, 3, 4, 5, -1, 99, 3], "[-1, 99]", True),
        ([n / 19 for n in range(19)] + [-1], "[-1]", True),
        ([0, 1, -1, 99], "[-1, 99]", False),
        ([1, 2, 3, 4, 5] * 3 + [1, 2, 3, 4, "error"], "[error]", True),
        ([-2, -1, 0, 1, 2], "[]", True),
        ([0, 10, 50, 99, 100], "[]", True),
        (["1 bad", "2 poor", "3 fair", "4 good"], "[]", False),
    ],
)
def test_codes_among_grades_are_shown_and_never_settled(proposed, values, missing, is_rule):
    job, text = proposed(pd.DataFrame({"judge_score": values * 2}))
    assert f"# missing: {missing} " in text.partition("label:")[0]
    assert "missing" not in job["prediction"] | job["label"]
    assert ("positive_when" in job["prediction"]) == is_rule


@on_the_driver
def test_a_judge_that_rambles_is_not_passed_over_for_a_column_of_numbers(proposed):
    replies = FLAGS * 4 + [f"I cannot say, {n}" for n in range(N)]
    job, text = proposed(pd.DataFrame({"score": range(5 * N), "verdict": replies}))
    assert job["prediction"] == {"column": "verdict", "positive": [], "negative": []}
    assert "'pass' (128), 'fail' (32), others (40)" in text
