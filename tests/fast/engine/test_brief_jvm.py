"""Only a process known to read little gives up the JVM's optimising compiler."""

import pytest

from spec_metrics.engine.choice import jvm_config, reading_only


@pytest.mark.parametrize(
    ("locations", "is_brief"),
    [
        ([], True),
        (["table/day=1/part"], True),
        (["table/day=1", None], True),
        (["table"], False),
        (["table/day=1", "table"], False),
        (["prod.eval.verdicts"], False),
        (["s3a://bucket/verdicts"], False),
        (["table/*"], False),
        (["x" * 5000], False),
    ],
)
def test_the_inputs_size_decides(tmp_path, monkeypatch, locations, is_brief):
    monkeypatch.chdir(tmp_path)
    for day in ("day=1", "day=2"):
        (tmp_path / "table" / day).mkdir(parents=True)
        (tmp_path / "table" / day / "part").write_bytes(bytes(6_000_000))

    with reading_only(*locations):
        assert ("TieredStopAtLevel" in str(jvm_config())) == is_brief
    assert jvm_config() == {}
