import json

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.metrics import recall_score
from typer.testing import CliRunner

import spec_metrics as sm
from spec_metrics.cli.main import app
from tests.support.decision_cases import audited, scored_traffic


@pytest.fixture(scope="module")
def wide():
    rows = scored_traffic(3000)
    noise = np.random.default_rng(1).normal(size=len(rows))
    return rows.assign(new=rows["flag"], old=noise + rows["truth"] >= 1)


def long(rows, *columns):
    keys = ["item", "lang", *columns]
    return rows.melt(keys, ["new", "old"], var_name="model", value_name="prediction")


def differences(rows, weight=None):
    return [
        recall_score(rows["truth"], rows["new"], pos_label=side, sample_weight=weight)
        - recall_score(rows["truth"], rows["old"], pos_label=side, sample_weight=weight)
        for side in (True, False)
    ]


def found(row):
    return list(row[["sensitivity_difference", "specificity_difference"]])


def test_only_items_that_both_judged_count_and_each_once(spark, wide):
    rows = long(wide, "label")
    rows = rows[(rows["model"] == "new") | (rows["item"] >= 100)]
    third = rows[:500].assign(model="third", prediction=True)
    nameless = rows[::500].assign(item=np.nan)
    rows = pd.concat([rows, rows[-300:], third, nameless])
    result = sm.compare(rows, "new", "old", spark=spark, id="item", design="random", strata="lang")
    both = wide[100:]
    parts = (both, both[both["lang"] == "de"], both[both["lang"] == "en"])
    for (_, row), part in zip(result.differences.iterrows(), parts, strict=True):
        assert found(row) == pytest.approx(differences(part))
        assert row["n_items"] == len(part)
        assert row["verdict"] == "better"
    differing = both[both["new"] != both["old"]]
    disagreements = result.disagreements.astype({"item": int}).sort_values("item")
    assert list(disagreements["item"]) == list(differing["item"])
    right = np.where(differing["new"] == differing["truth"], "first", "second")
    assert list(disagreements["correct"]) == list(right)
    assert any("Left out: 100 items" in warning for warning in result.warnings)
    assert any("Left out: 12 rows with no id" in warning for warning in result.warnings)
    assert result.summary().startswith("new is better than old. Of the failures, new catches")


def test_labels_drawn_on_the_second_models_flags(spark, wide):
    rows = audited(wide, 100, ["old", "lang"])
    labelled = rows.dropna()
    audit = labelled[["item", "label"]].assign(kinds=np.where(labelled["item"] % 2, "odd", "even"))
    result = sm.compare(
        rows[["item", "lang", "new", "old"]],
        "new",
        "old",
        audit=audit,
        spark=spark,
        prediction=["new", "old"],
        failure_tags="kinds",
        id="item",
        design="by_flag",
        flagged_by="old",
        strata="lang",
        stratified_by="lang",
    )
    totals = result.differences.query("stratum_by == 'total'").set_index("failure_type")
    odd = labelled[~labelled["truth"] | (labelled["item"] % 2 == 1)]
    for kind, own in (("any", labelled), ("odd", odd)):
        assert found(totals.loc[kind]) == pytest.approx(differences(own, own["weight"]))
    is_labelled = result.disagreements["is_failure"].notna()
    assert is_labelled.is_monotonic_decreasing
    assert 0 < is_labelled.sum() < len(is_labelled) == (wide["new"] != wide["old"]).sum()


def test_given_weights_on_one_models_rows(spark, wide):
    audit = audited(wide, 150, ["old"])
    rows = long(audit, "label", "weight")
    rows.loc[rows["model"] == "new", ["label", "weight"]] = np.nan
    result = sm.compare(rows, "new", "old", spark=spark, id="item", design="weighted")
    labelled = audit.dropna()
    expected = differences(labelled, labelled["weight"])
    assert found(result.differences.iloc[0]) == pytest.approx(expected)


def test_a_misdeclared_design_gets_no_verdict(spark, wide):
    rows = long(audited(wide, 300, ["new"]), "label")
    result = sm.compare(rows, "new", "old", spark=spark, id="item", design="random")
    row = result.differences.iloc[0]
    assert (row["status"], row["verdict"]) == ("design_mismatch", "cannot_tell")


def test_models_that_cannot_be_paired(spark, wide):
    rows = long(wide[:20], "label").assign(item=range(40))
    settings = {"spark": spark, "id": "item", "design": "random"}
    with pytest.raises(sm.SettingsError, match=r"`second` is 'olde'.* Did you mean 'old'"):
        sm.compare(rows, "new", "olde", **settings)
    with pytest.raises(sm.InputError, match="no item has a verdict from both"):
        sm.compare(rows, "new", "old", **settings)


def test_command_line(spark, wide, tmp_path):
    long(wide, "label").to_parquet(tmp_path / "rows.parquet")
    job = {"source": str(tmp_path / "rows.parquet"), "design": "random", "id": "item"}
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(job | {"strata": "lang"}))
    command = ["compare", str(tmp_path / "job.yaml"), "old", "new"]
    listing = ["--disagreements", str(tmp_path / "ids.csv")]
    text = CliRunner().invoke(app, command + listing).stdout
    assert "old minus new" in text
    assert "lang=de" in text
    assert "worse" in text
    assert len(pd.read_csv(tmp_path / "ids.csv")) == (wide["new"] != wide["old"]).sum()
    assert CliRunner().invoke(app, command + listing).exit_code == 2
    total, *_ = json.loads(CliRunner().invoke(app, [*command, "--format", "json"]).stdout)
    assert -total["sensitivity_difference"] == pytest.approx(differences(wide)[0])
