"""What is guessed where a setting is left out, on synthetic tables and on their look-alikes.

The expected counts come from pandas. Tests of a rule's finer points run on one engine.
"""

import datetime as dt
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
import yaml

import spec_metrics as sm
from tests.support.traffic import comparable

N = 2000
one_engine = pytest.mark.local_only


def traffic(seed=0, prevalence=0.2, labelled=0.3):
    rng = np.random.default_rng(seed)
    truth = rng.random(N) < prevalence
    return pd.DataFrame(
        {
            "id": np.arange(N),
            "language": rng.choice(["de", "en"], N, p=[0.25, 0.75]),
            "prediction": rng.random(N) < np.where(truth, 0.8, 0.1),
            "label": pd.Series(truth, dtype="boolean").where(rng.random(N) < labelled),
        }
    )


def confusion(rows):
    labelled = rows.dropna(subset="label")
    kinds = ((True, True), (True, False), (False, True), (False, False))
    return tuple(((labelled["label"] == y) & (labelled["prediction"] == p)).sum() for y, p in kinds)


def lines_in(work):
    """The settings that the refusal names."""
    with pytest.raises(sm.InputError) as refusal:
        work()
    return [yaml.safe_load(line) for line in re.findall(r"`(\w+: [^`]+)`", str(refusal.value))]


ROWS = traffic()
SOURCE, COPY = ROWS.drop(columns="label"), ROWS.dropna()
GERMAN = {"where": "language = 'de'"}


@pytest.mark.parametrize(
    "settings",
    [
        GERMAN | {"id": "id", "design": "by_class"},
        pytest.param(GERMAN | {"id": "id"}, marks=one_engine),
        pytest.param(GERMAN, marks=one_engine),
        pytest.param(GERMAN | {"audit_kind": "reference", "audit_where": "true"}, marks=one_engine),
        pytest.param(
            {
                "id": "id",
                "design": "by_class",
                "query": "SELECT * FROM input WHERE language = 'de'",
            },
            marks=one_engine,
        ),
    ],
)
def test_a_copy_of_the_rows_is_narrowed_with_the_source(evaluate, totals, settings):
    assert totals(evaluate(SOURCE, COPY, **settings)) == confusion(COPY.query("language == 'de'"))


@one_engine
def test_a_copy_that_the_filter_cannot_reach_needs_an_id(evaluate):
    query = "SELECT * FROM input WHERE language = 'de'"
    for audit, narrowing in ((COPY.drop(columns="language"), GERMAN), (COPY, {"query": query})):
        assert lines_in(partial(evaluate, SOURCE, audit, **narrowing)) == [{"id": ["id"]}]


@one_engine
@pytest.mark.parametrize("first_id", [N, N - 100])
def test_a_set_of_other_items_stays_whole(evaluate, totals, first_id):
    others = traffic(1, labelled=1).assign(id=np.arange(N) + first_id)
    result = evaluate(SOURCE, others, id="id", design="by_class", **GERMAN)
    assert (totals(result), result.settings.audit_kind) == (confusion(others), "reference")


@one_engine
def test_rows_that_the_filter_leaves_out_are_a_set_only_if_curated(evaluate, totals):
    split = {"id": "id", "where": "id >= 1000"}
    early = COPY.query("id < 1000")
    assert totals(evaluate(SOURCE, early, design="by_class", **split)) == confusion(early)
    for audit in (early, early.assign(id=-early["id"] - 1)):
        assert {"audit_kind": "reference"} in lines_in(partial(evaluate, SOURCE, audit, **split))


@one_engine
def test_every_command_stops_at_row_numbers_that_collide(spark):
    job = {"audit": traffic(1).dropna(), "id": "id", "design": "random", "spark": spark}
    for work in (
        lambda: sm.evaluate(SOURCE, **job),
        lambda: sm.sample(SOURCE, 10, **job),
        lambda: sm.compare(SOURCE.assign(model="a"), **job),
        lambda: sm.compare(SOURCE, by="language", **job),
        lambda: sm.misjudged(SOURCE, **job),
    ):
        assert lines_in(work) == [{"audit_kind": "labels"}, {"audit_kind": "reference"}]
    assert "audit_kind" in sm.check(SOURCE, **job).query("level == 'error'")["found"].item()


@one_engine
def test_peoples_answers_under_the_judges_name_without_ids(evaluate):
    people = COPY.assign(prediction=COPY["label"]).drop(columns="id")
    assert {"audit_kind": "labels"} in lines_in(lambda: evaluate(SOURCE, people))
    assert "equal their label" in evaluate(SOURCE, people[:30], design="by_class").warnings[0]
    assert not evaluate(SOURCE, people, design="by_class", audit_kind="reference").warnings


@one_engine
def test_votes_of_several_runs_in_the_source_alone(evaluate):
    runs = pd.concat([traffic(seed).drop(columns=["label", "language"]) for seed in range(3)])
    job = {"id": "id", "on_duplicate": "majority", "design": "by_class"}
    others = COPY.assign(id=COPY["id"] + N)
    assert lines_in(lambda: evaluate(runs, others, **job)) == [{"audit_kind": "reference"}]


GENERATORS = pd.concat([traffic(1, 0.05).assign(model="a"), traffic(2, 0.4).assign(model="b")])
SECOND = ROWS.assign(model="b", prediction=ROWS["prediction"] ^ (ROWS["id"] % 20 == 0))
JUDGES = pd.concat([ROWS.assign(model="a"), SECOND])
OWN_WORDS = JUDGES["model"] + " on " + JUDGES["id"].astype(str)


def test_generators_are_told_by_their_labels(evaluate, totals):
    as_generators, as_judges = lines_in(lambda: evaluate(GENERATORS, id="id"))
    assert as_judges == {"model": "model"}
    expected = {name: confusion(rows) for name, rows in GENERATORS.groupby("model")}
    assert totals(evaluate(GENERATORS, **as_generators), "model") == expected


def test_generators_are_told_by_their_answers(evaluate):
    rows = JUDGES.assign(response=OWN_WORDS).drop(columns="label")
    assert lines_in(lambda: evaluate(rows, COPY[["id", "label"]], id="id"))


@one_engine
def test_a_shared_answer_is_only_the_ideal_one_if_the_labels_fit_one_model(evaluate):
    rows = GENERATORS.assign(answer="x", actual_output=OWN_WORDS).drop(columns="label")
    labels = GENERATORS.query("model == 'b'")[["id", "label"]]
    by_flag = {"design": "by_flag", "flagged_by": "b"}
    as_generators, _ = lines_in(lambda: evaluate(rows, labels, id="id", **by_flag))
    with pytest.raises(sm.SettingsError, match="whose answer each label is for"):
        evaluate(rows, labels, **as_generators)


@one_engine
def test_an_answer_that_was_given_again_is_no_sign_of_generators(evaluate):
    rows = pd.concat([JUDGES.assign(answer=attempt) for attempt in ("first", "second")])
    assert len(evaluate(rows, id="id", on_duplicate="majority").totals) == 2


@one_engine
def test_a_draw_shows_each_generators_own_answer(spark):
    rows = JUDGES.assign(said=OWN_WORDS).drop(columns="label")
    job = {"design": "random", "show": "said", "spark": spark}
    line, _ = lines_in(lambda: sm.sample(rows, 50, id="id", **job))
    sheet = sm.sample(rows, 50, **line, **job).sheet
    assert set(sheet["model"]) == {"a", "b"}
    assert list(sheet["said"]) == list(sheet["model"] + " on " + sheet["id"])


@one_engine
@pytest.mark.parametrize("columns", [{"reason": OWN_WORDS}, {"answer": "x", "output": OWN_WORDS}])
def test_judges_may_have_words_of_their_own_and_a_slip(evaluate, columns):
    rows = JUDGES.assign(**columns).reset_index(drop=True)
    rows.loc[COPY.index[0], "label"] ^= True
    rows = rows.rename(columns={"prediction": "response"})
    assert list(evaluate(rows, id="id", prediction="response").totals["model"]) == ["a", "b"]


@one_engine
@pytest.mark.parametrize("otherwise", [None, "", "No error", "fine"])
def test_a_failure_type_that_is_the_judges_reason(evaluate, totals, otherwise):
    reasons = np.where(ROWS["id"] % 2, "made up", "refusal")
    rows = ROWS.assign(failure_type=np.where(ROWS["prediction"], reasons, otherwise))
    [line] = lines_in(lambda: evaluate(rows))
    assert totals(evaluate(rows, **line)) == confusion(ROWS)


@one_engine
def test_quiet_nights_show_the_judges_reason_together(spark, tmp_path):
    rows = ROWS[:60].assign(prediction=ROWS["id"] % 5 == 0)
    rows["day"] = [dt.date(2026, 3, 2 + n // 30) for n in rows["id"]]
    rows["failure_type"] = np.where(rows["prediction"], "made up", None)
    job = {"design": "random", "date": "day", "periods": ["week"], "late_label_days": 0}
    night = partial(sm.run, job, output=tmp_path, spark=spark)
    night(source=rows[:30], date="2026-03-02")
    assert lines_in(partial(night, source=rows, date="2026-03-03")) == [
        {"strata": ["failure_type"]}
    ]


@one_engine
@pytest.mark.parametrize(("is_joined", "otherwise"), [(False, None), (True, None), (False, "fine")])
def test_a_failure_type_that_people_fill_in(evaluate, totals, is_joined, otherwise):
    rows = ROWS.assign(failure_type=np.where(ROWS["label"].fillna(False), "made up", otherwise))
    inputs = (SOURCE, rows.drop(columns="prediction")) if is_joined else (rows,)
    [line] = lines_in(lambda: evaluate(*inputs, id="id"))
    assert totals(evaluate(*inputs, id="id", **line), "failure_type")["any"] == confusion(ROWS)


@one_engine
def test_types_may_be_blank_common_or_never_flagged(evaluate):
    kinds = {None: ROWS, "common": traffic(1, 0.9), "rare": ROWS.assign(prediction=False)}
    rows = pd.concat([rows.assign(failure_type=name) for name, rows in kinds.items()])
    assert len(evaluate(rows).totals) == 3


@one_engine
def test_one_label_serves_several_types_only_if_the_types_are_declared(evaluate):
    labels = COPY[["id", "label"]]
    both = pd.concat([SOURCE.assign(failure_type=name) for name in ("toxic", "made up")])
    [line] = lines_in(lambda: evaluate(both, labels, id="id"))
    assert list(evaluate(both, labels, id="id", **line).totals["n_labelled"]) == [len(COPY)] * 2
    one_each = SOURCE.assign(failure_type=SOURCE["language"])
    assert not evaluate(one_each, labels, id="id").warnings


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("id", pd.concat([ROWS, COPY, COPY])),
        pytest.param("Trace_ID", pd.concat([ROWS, COPY[:100]]), marks=one_engine),
        pytest.param("id", pd.concat([COPY, COPY]), marks=one_engine),
    ],
)
def test_a_row_for_each_annotator_needs_an_id(evaluate, totals, name, rows):
    rows = rows.rename(columns={"id": name})
    ids, rule = lines_in(lambda: evaluate(rows))
    assert ids == {"id": [name]}
    assert totals(evaluate(rows, **ids, **rule)) == confusion(ROWS)


@one_engine
def test_a_wide_table_is_held_to_the_same_rules(evaluate, totals):
    wide, judges = ROWS.assign(other=ROWS["prediction"]), {"prediction": ["prediction", "other"]}
    source, copy = wide.drop(columns="label"), wide.dropna()
    result = evaluate(source, copy, id="id", design="by_class", **GERMAN, **judges)
    assert totals(result, "model")["other"] == confusion(COPY.query("language == 'de'"))
    people = copy.assign(other=copy["label"])
    assert {"audit_kind": "labels"} in lines_in(lambda: evaluate(source, people, id="id", **judges))
    votes = pd.concat([wide, copy]).rename(columns={"id": "item_id"})
    votes["id"] = range(len(votes))
    assert {"id": ["item_id"]} in lines_in(lambda: evaluate(votes, **judges))


@one_engine
def test_labels_that_were_copied_to_a_second_judge_need_flagged_by(evaluate):
    at_random = JUDGES[(JUDGES["model"] == "a") | (JUDGES["id"] % 10 != 1)]
    is_drawn = at_random["id"].map(ROWS["prediction"] | (ROWS["id"] % 3 == 0))
    rows = at_random.assign(label=at_random["label"].where(is_drawn))
    for ids in ({}, {"id": "id"}):
        assert len(evaluate(at_random, design="by_flag", **ids).totals) == 2
        with pytest.raises(sm.SpecMetricsError, match="`flagged_by` is missing"):
            evaluate(rows, design="by_flag", **ids)
    own_draws = pd.concat([ROWS.assign(model="a"), traffic(1).assign(model="b")])
    assert len(evaluate(own_draws, design="by_flag").totals) == 2


@one_engine
@pytest.mark.parametrize(
    "rows",
    [
        ROWS.assign(id=ROWS["id"] // 5),
        COPY.assign(id=COPY["id"] // 20),
        ROWS.assign(id=COPY["id"] // 20),
        JUDGES,
    ],
    ids=["of conversations", "all labelled", "of batches of labels", "once for each judge"],
)
def test_an_id_that_repeats_for_other_reasons(evaluate, rows):
    assert evaluate(rows).totals["n_labelled"].sum() == rows["label"].count()


@one_engine
def test_chances_given_as_weights(evaluate):
    rng, rows = np.random.default_rng(1), traffic(labelled=1)
    rows["weight"] = np.where(rows["prediction"] | (rows["language"] == "de"), 0.8, 0.1)
    rows["label"] = rows["label"].where(rng.random(N) < rows["weight"])
    query, weight = lines_in(lambda: evaluate(rows, design="weighted"))
    scaled = rows.assign(weight=0.001 / rows["weight"])
    weights = 1 / rows["weight"][rows["label"].notna() & ~rows["prediction"]]
    expected = np.average(~rows["label"][weights.index].astype(bool), weights=weights)
    for result in (
        evaluate(rows, design="weighted", **query, **weight),
        evaluate(scaled, design="weighted"),
    ):
        assert result.totals["npv"].item() == pytest.approx(expected)


def graded(low=1, high=5):
    """Low grades are bad, and those up to `low` + 1 are failures."""
    rng, rows = np.random.default_rng(0), traffic()

    def grades(is_bad):
        return np.where(is_bad, rng.integers(low, low + 2, N), rng.integers(low + 2, high + 1, N))

    human = np.where(rows["label"].isna(), np.nan, grades(rows["label"].fillna(False)))
    rule = {"positive_when": f"<= {low + 1}"}
    frame = rows.assign(prediction=grades(rows["prediction"]), label=human)
    return frame, {"prediction": rule, "label": rule}


@pytest.mark.parametrize(
    ("setting", "code", "shape"),
    [
        ("prediction", -1, "clustered"),
        ("label", 0, "joined"),
        *(
            pytest.param(setting, code, shape, marks=one_engine)
            for setting in ("prediction", "label")
            for code, shape in [(0, "plain"), (99, "with id"), (-1, "joined"), (100, "text")]
        ),
    ],
)
def test_an_error_code_stops_the_run_until_it_is_listed(evaluate, totals, setting, code, shape):
    rows, rules = graded()
    is_error = (rows["id"] % 9 == 0) & rows[setting].notna()
    rows[setting] = rows[setting].mask(is_error, code)
    inputs, more = {
        "plain": ([rows], {}),
        "text": ([rows.astype(str)], {}),
        "with id": ([rows], {"id": "id"}),
        "clustered": ([rows], {"cluster": "language"}),
        "joined": ([rows.drop(columns="label"), rows[["id", "label"]]], {"id": "id"}),
    }[shape]

    def result(**listed):
        return evaluate(*inputs, **rules | {setting: rules[setting] | listed}, **more)

    assert lines_in(result) == [{"missing": [code]}]
    assert totals(result(missing=[code])) == confusion(ROWS[~is_error])
    assert sum(totals(result(missing=[]))) == len(COPY)


@one_engine
def test_a_code_that_no_label_has_met_stops_a_draw(spark):
    rows, rules = graded()
    rows.loc[:1, "prediction"] = [99, -1]
    job = {"id": "id", "design": "by_flag", "spark": spark}
    rule = rules["prediction"] | {"missing": [-1]}
    draw = lambda: sm.sample(rows.drop(columns="label"), 20, prediction=rule, **job)  # noqa: E731
    assert lines_in(draw) == [{"missing": [-1, 99]}]


@one_engine
def test_a_zero_that_a_reference_set_never_has(evaluate):
    rows, rules = graded()
    source = rows.drop(columns=["id", "label"])
    source.loc[::20, "prediction"] = 0
    found = lines_in(lambda: evaluate(source, rows.dropna(), design="by_class", **rules))
    assert found == [{"missing": [0]}]


@one_engine
def test_one_judges_code_may_be_anothers_grade(evaluate):
    signed, rules = graded(-2, 2)
    coded = graded()[0].assign(label=signed["label"])
    coded.loc[::20, "prediction"] = -1
    with pytest.raises(sm.InputError, match=r"for 'b'.*turn that into NULL in `query`"):
        evaluate(pd.concat([signed.assign(model="a"), coded.assign(model="b")]), **rules)


@one_engine
@pytest.mark.parametrize("ends", [(-2, 2), (-1, 1), (0, 3), (0, 5), (1, 9), (0, 10), (0, 100)])
def test_a_scale_is_no_error(evaluate, totals, ends):
    rows, rules = graded(*ends)
    assert totals(evaluate(rows, **rules)) == confusion(ROWS)


def test_an_empty_list_of_codes_counts_like_none():
    rule = {"positive_when": "<= 2"}
    jobs = (sm.Settings(design="random", label=rule | more) for more in ({}, {"missing": []}))
    assert len({job.fingerprint() for job in jobs}) == 1


def conversations(failing_by="conversation", n_turns=10, labelled=0.3):
    """The first conversations are labelled whole."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"conversation": np.arange(N) // n_turns, "turn": np.arange(N) % n_turns})
    rows["row"], rows["day"] = (
        rows.index,
        [dt.date(2026, 3, 1 + n % 2) for n in rows["conversation"]],
    )
    truth = (rng.random(N) < 0.3)[rows[failing_by]]
    rows["prediction"] = rng.random(N) < np.where(truth, 0.8, 0.1)
    return rows.assign(label=pd.Series(truth, dtype="boolean").where(rows.index < labelled * N))


def assert_same(found, expected):
    pd.testing.assert_frame_equal(comparable(found), comparable(expected), check_dtype=False)


TURNS = {"id": ["turn", "conversation"]}


@pytest.mark.parametrize("n_turns", [10, pytest.param(50, marks=one_engine)])
def test_clusters_that_nobody_declared_are_allowed_for(evaluate, n_turns):
    rows = conversations(n_turns=n_turns)
    found = evaluate(rows, **TURNS)
    assert_same(found.metrics, evaluate(rows, cluster="conversation").metrics)
    assert "`cluster: [conversation]`" in found.warnings[0]


@one_engine
@pytest.mark.parametrize(("n_turns", "ids"), [(10, ["conversation", "row"]), (50, TURNS["id"])])
def test_clusters_are_found_though_all_are_labelled(evaluate, n_turns, ids):
    rows = conversations(n_turns=n_turns, labelled=1)
    assert evaluate(rows, id=ids).settings.cluster == ("conversation",)


@one_engine
@pytest.mark.parametrize(
    ("failing_by", "more"), [("row", {}), ("turn", {}), ("conversation", {"cluster": []})]
)
def test_rows_stay_independent(evaluate, failing_by, more):
    result = evaluate(conversations(failing_by), **TURNS, **more)
    assert (result.settings.cluster, result.warnings) == ((), ())


@one_engine
@pytest.mark.long
def test_found_clusters_serve_nights_and_leave_a_draw_by_flag_possible(spark, evaluate, tmp_path):
    rows, job = conversations(), TURNS | {"design": "random", "date": "day", "late_label_days": 0}
    for day in ("2026-03-01", "2026-03-02"):
        sm.run(job, source=rows, output=tmp_path, date=day, spark=spark)
    stored = sm.load(job, output=tmp_path, spark=spark).metrics
    assert_same(stored, evaluate(rows, cluster="conversation", **job).metrics)
    assert len(sm.sample(rows, 25, design="by_flag", spark=spark, **TURNS).sheet) == 25


@one_engine
def test_an_item_under_two_arms_is_a_pair_and_no_cluster(spark):
    rows = pd.concat([ROWS.assign(version=name) for name in "ab"])
    job = {"id": ["id", "version"], "design": "random", "spark": spark}
    result = sm.compare(rows, "a", "b", by="version", paired_on="id", **job)
    assert (result.settings.cluster, result.warnings) == ((), ())
