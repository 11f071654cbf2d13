import pytest

import spec_metrics as sm
from spec_metrics.storage.delta import store as commits


def test_a_run_that_is_always_overtaken_gives_up(monkeypatch):
    monkeypatch.setattr(commits, "_LONGEST_FIRST_PAUSE", 0)
    attempts = []

    def attempt():
        attempts.append(1)
        raise commits.Overtaken("Another run wrote first.")

    with pytest.raises(sm.EngineError, match="each of 5 attempts"):
        commits.retried(attempt)
    assert len(attempts) == 5
