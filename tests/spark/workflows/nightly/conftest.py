import shutil
from types import SimpleNamespace

import pytest

import spec_metrics as sm
from tests.support.nightly_cases import as_of, day, job, save, traffic

# The nights between these are caught up by the next one.
NIGHTS = (4, 5, 15, 23, 30)
EMPTY_DAY = 12


@pytest.fixture(scope="session")
def month_of_nights(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nights")
    rows = traffic(n for n in range(1, 31) if n != EMPTY_DAY)
    settings = job(
        folder, periods=["day", "week", "month", "7d"], calibration_days=5, baseline_days=5
    )
    results = {}
    for night in NIGHTS:
        save(as_of(rows, night), settings["source"])
        results[night] = sm.run(settings, spark=spark, date=day(night))
    return SimpleNamespace(folder=folder, settings=settings, rows=as_of(rows, 30), results=results)


@pytest.fixture
def nights(month_of_nights, tmp_path):
    """A copy that a test may change."""
    shutil.copytree(month_of_nights.folder, tmp_path, dirs_exist_ok=True)
    places = {"source": str(tmp_path / "source"), "output": str(tmp_path / "out")}
    return SimpleNamespace(
        **vars(month_of_nights) | {"settings": month_of_nights.settings | places}
    )
