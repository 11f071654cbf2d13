import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spec_metrics as sm
from spec_metrics.analysis.audits.queue import allocate
from spec_metrics.settings.arguments import DrawGoal
from spec_metrics.storage.files_for_people import labelling_csv


def cells(flagged, passed, model="m", **earlier):
    sizes = [*flagged, *passed]
    frame = pd.DataFrame({"model": model, "failure_type": "t", "n_rows": sizes})
    frame = frame.assign(is_flagged=frame.index < len(flagged), n_labelled=0, n_failures=0)
    frame = frame.assign(**earlier)
    return frame.assign(n_available=frame["n_rows"] - frame["n_labelled"])


def test_a_first_audit_puts_a_quarter_on_flags_and_follows_the_traffic():
    assert list(allocate(cells([3000, 1000], [60_000, 40_000]), DrawGoal(budget=400))) == [
        75,
        25,
        180,
        120,
    ]


def test_flags_never_get_less_than_their_share_of_the_traffic_by_default():
    assert list(allocate(cells([6000], [4000]), DrawGoal(budget=100))) == [60, 40]


def test_earlier_labels_give_neymans_split():
    earlier = cells([97_000], [903_000], n_labelled=[1000, 1000], n_failures=[412, 11])
    spreads = np.array([0.097 * np.sqrt(0.412 * 0.588), 0.903 * np.sqrt(0.011 * 0.989)])
    quotas = allocate(earlier, DrawGoal(budget=20_000))
    assert quotas / 20_000 == pytest.approx(spreads / spreads.sum(), abs=0.002)


def test_small_cells_are_taken_whole_and_every_cell_gets_a_few():
    quotas = allocate(cells([3, 40], [100, 100_000]), DrawGoal(budget=300, flagged_share=0.5))
    assert list(quotas) == [3, 40, 5, 252]


def test_models_get_equal_parts():
    both = pd.concat([cells([1000], [9000]), cells([500], [99_000], model="n")])
    assert list(allocate(both, DrawGoal(budget=200))) == [25, 75, 25, 75]


def test_a_budget_too_small_for_its_cells_says_what_is_needed():
    with pytest.raises(sm.SettingsError, match=r"`budget` is 10, .* takes 17"):
        allocate(cells([2, 50], [50, 50]), DrawGoal(budget=10))


@given(*[st.lists(st.integers(1, 10**7), max_size=6)] * 2, st.integers(65, 5000))
def test_quotas_spend_the_budget_within_their_bounds(flagged, passed, budget):
    frame = cells(flagged, [7, *passed])
    quotas, sizes = allocate(frame, DrawGoal(budget=budget)), frame["n_rows"]
    assert quotas.sum() == min(budget, sizes.sum())
    assert ((np.minimum(sizes, 5) <= quotas) & (quotas <= sizes)).all()


def test_the_file_holds_no_formula_and_no_id_that_a_spreadsheet_would_change():
    guarded = ["=1+1", "-5", "+x", "@a", "'a", "007", "1234567890123456", "1e5", "1.50", "3-4"]
    plain = ["42", "0", "a-1", "5f3a-77", "naïve"]
    sheet = pd.DataFrame({"id": guarded + plain, "=text": "=SUM(A1)", "label": None})
    content = labelling_csv(sheet, ["id"])
    assert content.startswith(b"\xef\xbb\xbf")
    header, *rows = csv.reader(io.StringIO(content.decode("utf-8-sig")))
    assert header == ["id", "'=text", "label"]
    assert rows == [[key, "'=SUM(A1)", ""] for key in [f"'{key}" for key in guarded] + plain]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"id": []}, "`id` is missing"),
        ({"design": "by_class"}, "true class is unknown"),
        ({"design": "random", "flagged_share": 0.3}, "ignores flags"),
        ({"prediction": ["a", "b"]}, "`flagged_by` is missing"),
        ({"budget": 0}, "`budget` is 0"),
        ({"budget": 10**7}, "`budget` is 10000000"),
        ({"file": "labels.txt"}, "ends in '.csv'"),
        ({"file": "labels.parquet"}, "ends in '.csv'"),
    ],
)
def test_sample_refuses_before_it_starts_spark(arguments, message):
    with pytest.raises(sm.SettingsError, match=message):
        sm.sample("./traffic", **{"budget": 9, "id": "item", "design": "by_flag"} | arguments)


@pytest.mark.parametrize(
    ("second", "settings", "message"),
    [
        ("a", {"id": "item", "design": "random"}, "both 'a'"),
        ("b", {"design": "random"}, "`id` is missing"),
        ("b", {"id": "item", "design": "by_flag"}, "`flagged_by` is missing"),
    ],
)
def test_compare_refuses_before_it_starts_spark(second, settings, message):
    with pytest.raises(sm.SettingsError, match=message):
        sm.compare("./traffic", "a", second, **settings)
