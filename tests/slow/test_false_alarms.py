import numpy as np

from tests.support.gate_cases import outcomes_of


def test_5000_groups_at_the_limit_raise_an_alarm_in_at_most_5_percent_of_runs():
    rng = np.random.default_rng(2)
    n_alarms = 0
    for _ in range(100):
        positives = rng.integers(20, 300, 5000)
        n_alarms += "fail" in outcomes_of(rng.binomial(positives, 0.8), positives)
    print(f"{n_alarms} of 100 runs raised an alarm")
    assert n_alarms <= 5
