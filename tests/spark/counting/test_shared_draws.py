"""Items that were picked for one row's flag, and then had all their rows labelled."""

import numpy as np
import pandas as pd
import pytest

import spec_metrics as sm

# Of 4,000 items, `a` fails on 400 and `b` on 480. Each kind's size is a multiple of ten.
KINDS = pd.DataFrame(
    [
        (1, 1, 1, 1, 160),
        (1, 0, 1, 1, 80),
        (1, 0, 1, 0, 40),
        (1, 0, 0, 0, 120),
        (0, 1, 1, 1, 80),
        (0, 1, 0, 1, 120),
        (0, 1, 0, 0, 200),
        (0, 0, 1, 1, 40),
        (0, 0, 0, 0, 3160),
    ],
    columns=["flag_a", "flag_b", "fails_a", "fails_b", "size"],
)
ITEMS = KINDS.loc[KINDS.index.repeat(KINDS["size"])].assign(item_id=range(4000))
ITEMS["flag_c"], ITEMS["fails_c"] = ITEMS["flag_b"], ITEMS["fails_b"]
TENTH = ITEMS["item_id"] % 10 == 0
ON_ANY_FLAG = (ITEMS["flag_a"] + ITEMS["flag_b"] > 0) | TENTH
AS_COLUMN = {
    "query": "SELECT *, max(prediction) OVER (PARTITION BY item_id) AS any_flag FROM input",
    "flagged_by": {"column": "any_flag"},
}


def rows_of(**are_labelled):
    return pd.concat(
        ITEMS[["item_id"]].assign(
            side=side, prediction=ITEMS[f"flag_{side}"], label=ITEMS[f"fails_{side}"].where(own)
        )
        for side, own in are_labelled.items()
    )


SIDES = {
    "types": {"failure_type": "side", "id": "item_id"},
    "arms": {"strata": ["side"], "id": ["item_id", "side"]},
    "generators": {"model": "side", "id": ["item_id", "side"]},
}
SHAPES = [
    *(pytest.param(job, is_joined, id=name) for name, job in SIDES.items() for is_joined in (0, 1)),
    pytest.param({"failure_type": "side"}, 0, id="types without id"),
    pytest.param({"strata": ["side"]}, 0, id="arms without id"),
]


def prevalences(evaluate, rows, is_joined, **job):
    apart = rows.drop(columns="label"), rows.dropna().drop(columns="prediction")
    tables = apart if is_joined else (rows,)
    return evaluate(*tables, design="by_flag", **job).metrics["corrected_prevalence"][-2:]


@pytest.mark.parametrize(("job", "is_joined"), SHAPES)
def test_they_need_the_flag_that_drew_them(evaluate, job, is_joined):
    rows = rows_of(a=ON_ANY_FLAG, b=ON_ANY_FLAG)
    with pytest.raises(sm.SettingsError, match=r"'a', 'b' in 'side'.*`flagged_by: \{column"):
        prevalences(evaluate, rows, is_joined, **job)
    found = prevalences(evaluate, rows, is_joined, **job, **AS_COLUMN)
    np.testing.assert_allclose(found, [0.1, 0.12])


@pytest.mark.local_only
@pytest.mark.parametrize(("job", "is_joined"), SHAPES)
@pytest.mark.parametrize("draw", ["on its own flags", "at random"])
def test_other_draws_that_meet_on_many_items_do_not(evaluate, job, is_joined, draw):
    own = {side: TENTH | (ITEMS[f"flag_{side}"] * (draw != "at random") > 0) for side in "ab"}
    np.testing.assert_allclose(prevalences(evaluate, rows_of(**own), is_joined, **job), [0.1, 0.12])


@pytest.mark.local_only
def test_nor_do_types_that_have_one_verdict(evaluate):
    is_drawn = TENTH | (ITEMS["flag_a"] > 0)
    rows = rows_of(a=is_drawn, b=is_drawn).assign(prediction=np.tile(ITEMS["flag_a"], 2))
    np.testing.assert_allclose(prevalences(evaluate, rows, 0, **SIDES["types"]), [0.1, 0.12])


@pytest.mark.local_only
def test_one_label_for_types_with_verdicts_of_their_own_is_such_a_draw(evaluate):
    rows = rows_of(a=ON_ANY_FLAG, b=ON_ANY_FLAG)
    audit = rows.query("side == 'a'")[["item_id", "label"]].dropna()
    with pytest.raises(sm.SettingsError, match="have labels on the same items"):
        evaluate(rows.drop(columns="label"), audit, design="by_flag", **SIDES["types"])


@pytest.mark.local_only
@pytest.mark.parametrize("ids", [{}, {"id": "question"}])
def test_pairs_allow_for_it_between_two_arms_but_not_among_three(spark, ids):
    def gaps(arms, **more):
        rows = rows_of(**dict.fromkeys(arms, TENTH | (ITEMS["flag_a"] > 0)))
        rows = rows.assign(drew=np.tile(ITEMS["flag_a"], len(arms)))
        job = {"design": "by_flag", "by": "side", "paired_on": "question", **ids, **more}
        result = sm.compare(rows.rename(columns={"item_id": "question"}), spark=spark, **job)
        return result.totals["corrected_prevalence_difference"]

    np.testing.assert_allclose(gaps("ab"), [-0.02])
    with pytest.raises(sm.SettingsError, match="'a', 'b', 'c' in 'side'"):
        gaps("abc")
    by_column = {"flagged_by": {"column": "drew"}}
    np.testing.assert_allclose(gaps("abc", **by_column), [-0.02, -0.02, 0], atol=1e-12)
    np.testing.assert_allclose(gaps("ab", cluster="question", **by_column), [-0.02])


@pytest.mark.local_only
@pytest.mark.parametrize("job", [{"failure_type": "side"}, {"model": "side"}, {"strata": ["side"]}])
def test_a_reference_set_is_held_to_it_unless_its_ids_are_row_numbers(evaluate, job):
    rows = rows_of(a=ON_ANY_FLAG, b=ON_ANY_FLAG)
    with pytest.raises(sm.SettingsError, match=r"'a', 'b'.*`flagged_by|`flagged_by.*'a', 'b'"):
        evaluate(rows.drop(columns="label"), rows.dropna(), design="by_flag", **job)
    rows = rows_of(**{side: TENTH | (ITEMS[f"flag_{side}"] > 0) for side in "ab"})
    audit = rows.dropna().assign(item_id=lambda own: own.groupby("side").cumcount())
    result = evaluate(rows.drop(columns="label"), audit, design="by_flag", **job)
    np.testing.assert_allclose(result.metrics["corrected_prevalence"][-2:], [0.1, 0.12])


@pytest.mark.local_only
@pytest.mark.parametrize("only_b_flags", [0.002, 0.01])
def test_a_draw_of_sample_is_accepted_though_its_types_share_most_items(spark, only_b_flags):
    place = np.random.default_rng(0).random(20_000)
    rows = pd.concat(
        pd.DataFrame({"id": range(20_000), "failure_type": side, "prediction": place < share})
        for side, share in (("a", 0.05), ("b", 0.05 + only_b_flags))
    )
    job = {"design": "by_flag", "id": "id", "spark": spark}
    drawn = sm.sample(rows, 4000, **job).queue[["id", "failure_type"]]
    assert drawn["id"].duplicated().sum() > 0.9 * 2000
    audit = drawn.assign(label=place[drawn["id"].astype(int)] < 0.04)
    assert len(sm.evaluate(rows, audit=audit, **job).totals) == 2


@pytest.mark.local_only
def test_so_is_a_shared_random_draw_that_each_type_topped_up_on_its_flags(evaluate):
    at_random, more = ITEMS["item_id"] % 10 < 7, ITEMS["item_id"] % 10 < 9
    rows = rows_of(**{side: at_random | (more & (ITEMS[f"flag_{side}"] > 0)) for side in "ab"})
    rows = pd.concat(rows.assign(item_id=rows["item_id"] + 4000 * n) for n in range(3))
    np.testing.assert_allclose(prevalences(evaluate, rows, 0, **SIDES["types"]), [0.1, 0.12])


@pytest.mark.local_only
@pytest.mark.parametrize("lacking", ["item_id", "side"])
def test_labels_without_an_id_or_a_type_end_no_run(evaluate, lacking):
    rows = rows_of(**{side: TENTH | (ITEMS[f"flag_{side}"] > 0) for side in "ab"})
    nameless = rows.assign(**{lacking: rows[lacking].where(rows["label"].isna())})
    result = evaluate(nameless, design="by_flag", **SIDES["types"], on_duplicate="majority")
    assert result.totals["n_labelled"].sum() > 0
