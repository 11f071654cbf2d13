import pytest
import yaml

import spec_metrics as sm


@pytest.fixture
def started(spark):
    """The result of the settings that `init` prints, as a random audit."""

    def call(source, audit=None):
        settings = yaml.safe_load(sm.init(source, audit=audit, design="random", spark=spark))
        for key in ("source", "audit", "output"):
            settings.pop(key, None)
        return sm.evaluate(source, audit=audit, spark=spark, **settings)

    return call
