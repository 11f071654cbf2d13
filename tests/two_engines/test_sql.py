"""Users' SQL gives the same on the local engine as on Spark, the source of every answer."""

import pytest

from spec_metrics.engine.sail.server import new_engine
from tests.support.sql_conditions import Conditions
from tests.support.sql_engines import Engines, Failed, told_apart
from tests.support.sql_forms import EXPRESSIONS, MENDED, QUERIES
from tests.support.sql_rows import write_rows

AT_ONCE = 100
N_CONDITIONS = 150


@pytest.fixture(scope="module")
def sail(spark):
    session = new_engine()
    yield session
    session.stop()


@pytest.fixture(scope="module")
def engines(spark, sail, tmp_path_factory):
    return Engines(spark, sail, write_rows(tmp_path_factory.mktemp("sql") / "odd.parquet"))


@pytest.mark.parametrize("start", range(0, len(EXPRESSIONS), AT_ONCE))
def test_each_expression(engines, start):
    assert engines.differences(EXPRESSIONS[start : start + AT_ONCE]) == {}


@pytest.mark.parametrize("query", QUERIES)
def test_each_query(engines, query):
    assert engines.difference(query) is None


@pytest.mark.usefixtures("generated_code")
@pytest.mark.parametrize("seed", range(3))
def test_generated_conditions_keep_the_same_rows(spark, sail, tmp_path, seed):
    engines = Engines(spark, sail, write_rows(tmp_path / "tame.parquet", is_tame=True))
    conditions = Conditions(engines.sail_rows.schema, seed)
    kept = {c: engines.kept_by(c) for c in (conditions.condition() for _ in range(N_CONDITIONS))}
    compared = {condition: pair for condition, pair in kept.items() if pair}
    assert {c: how for c, pair in compared.items() if (how := told_apart(*pair))} == {}
    assert len(compared) > 0.7 * N_CONDITIONS
    assert len({tuple(ours) for _, ours in compared.values()}) > 0.4 * N_CONDITIONS


@pytest.mark.parametrize("rewrite", MENDED)
def test_sail_still_needs_the_rewrite(engines, rewrite):
    """Once one fails, delete it and the rewrite that it names."""
    sparks, bare = engines.on_spark(MENDED[rewrite]), engines.on_bare_sail(MENDED[rewrite])
    assert isinstance(sparks, Failed) != isinstance(bare, Failed) or (
        not isinstance(sparks, Failed) and sparks != bare
    )
