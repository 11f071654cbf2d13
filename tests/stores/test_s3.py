"""The local engine against a real S3 server, SeaweedFS, which these tests start on loopback."""

import json
import os
import shutil
import signal
import subprocess
import time
import uuid

import pandas as pd
import psutil
import pytest
from pyarrow import fs

import spec_metrics as sm
from tests.support.nightly_cases import (
    as_of,
    assert_same_metrics,
    day,
    driver,
    save,
    stored,
    traffic,
)
from tests.support.processes import COMMAND, execute, free_port, settings_file

KEY, SECRET = "synthetic-key", "synthetic-secret"
ROWS = traffic(range(1, 9), 200)
PLAIN = pd.DataFrame({"id": range(40), "prediction": [1, 1, 0, 0] * 10, "label": [1, 0, 0, 0] * 10})


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    assert shutil.which("weed"), "These tests need SeaweedFS's `weed` on PATH. conda-forge has it."
    folder, port = tmp_path_factory.mktemp("s3"), free_port()
    identity = {"name": "tests", "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
    identity["actions"] = ["Admin", "Read", "Write", "List"]
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = [f"-{part}.port={free_port()}" for part in ("master", "volume", "filer")]
    ports += [f"-{part}.port.grpc={free_port()}" for part in ("master", "volume", "filer", "s3")]
    command = ["weed", "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += ["-dir=.", "-master.volumeSizeLimitMB=64", "-volume.max=30", *ports]
    command += ["-s3", f"-s3.port={port}", "-s3.port.iceberg=0", "-s3.config=s3.json"]
    address = f"http://127.0.0.1:{port}"
    variables = {"AWS_ENDPOINT_URL": address, "AWS_ENDPOINT": address, "AWS_ALLOW_HTTP": "true"}
    variables |= {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
    with (
        subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        try:
            for name, value in variables.items():
                patch.setenv(name, value)
            system = fs.S3FileSystem(
                region="us-east-1", endpoint_override=address, allow_bucket_creation=True
            )
            for _ in range(60):
                try:
                    system.create_dir("evals")
                    system.open_output_stream("evals/ready").close()
                    break
                except OSError:
                    time.sleep(1)
            listening = psutil.Process(server.pid).net_connections()
            assert {own.laddr.ip for own in listening} == {"127.0.0.1"}
            yield system
        finally:
            server.kill()


@pytest.fixture
def place(s3):
    return f"s3://evals/{uuid.uuid4().hex}"


def nightly(place, **more):
    given = {"source": f"{place}/source", "output": f"{place}/out", "periods": ["day", "3d"]}
    return {"design": "random", "date": "judged_on", "strata": ["language"]} | given | more


def command(folder, verb, settings, *options, expect=0, **variables):
    arguments = (*COMMAND, verb, settings_file(folder, **settings), *options)
    return execute(*arguments, expect=expect, timeout=60, SPEC_METRICS_ENGINE="local", **variables)


def assert_as_one_run(settings, folder):
    on_disk = settings | {
        "source": save(as_of(ROWS, 20), folder / "rows"),
        "output": f"{folder}/out",
    }
    command(folder, "run", on_disk)
    assert_same_metrics(stored(settings, "metrics"), stored(on_disk, "metrics"))


def test_a_history_of_nights_equals_the_same_on_a_disk(place, tmp_path, s3):
    jobs = [nightly(at, late_label_days=3, calibration_days=3) for at in (place, tmp_path)]
    for night in (5, 8):
        for settings in jobs:
            save(as_of(ROWS, night), settings["source"])
            command(tmp_path, "run", settings, "--date", day(night))
    assert_same_metrics(*(stored(settings, "metrics") for settings in jobs), but=["run_id"])

    command(tmp_path, "gate", jobs[0] | {"gates": [{"metric": "n_rows", "at_most": 1}]}, expect=3)
    assert (
        command(tmp_path, "report", jobs[0], "--html", f"{place}/a.html").stdout
        == f"{place}/a.html\n"
    )
    assert b"Judge report" in s3.open_input_file(f"{place[5:]}/a.html").read()
    for entry in s3.get_file_info(fs.FileSelector(place[5:], recursive=True)):
        assert not entry.is_file or SECRET.encode() not in s3.open_input_file(entry.path).read()


def test_a_killed_run_loses_nothing(place, tmp_path):
    settings = nightly(place, late_label_days=0)
    save(as_of(ROWS, 3), settings["source"])
    command(tmp_path, "run", settings)
    before = stored(settings, "metrics")
    save(as_of(ROWS, 20), settings["source"])
    with driver("local", settings, {"end": day(7)}, "Writing metrics", is_fatal=True) as process:
        assert process.wait(60) == -signal.SIGKILL
    assert_same_metrics(stored(settings, "metrics"), before)
    command(tmp_path, "run", settings, "--date", day(8))
    assert_as_one_run(settings, tmp_path)


def test_of_two_racing_runs_the_newer_wins(place, tmp_path):
    """The first has counted an older version, and is held back until the second has written."""
    settings = nightly(place)
    save(as_of(ROWS, 8), settings["source"])
    with driver("local", settings, {}, "Writing tally") as older:
        assert older.stdout.readline() == "waiting\n"
        save(as_of(ROWS, 20), settings["source"])
        command(tmp_path, "run", settings)
        older.stdin.close()
        assert older.wait(60) == 0
    assert list(stored(settings, "runs")["source_version"]) == [1, 1]
    assert_as_one_run(settings, tmp_path)


def test_files_of_every_format_and_a_sheet_for_labellers(place, s3, tmp_path):
    PLAIN.assign(model="a b").to_parquet(tmp_path / "days é", partition_cols=["model"])
    PLAIN.to_csv(tmp_path / "rows.csv.gz", index=False)
    PLAIN.to_excel(tmp_path / "rows.xlsx", index=False)
    PLAIN.to_json(tmp_path / "rows.jsonl", orient="records", lines=True)
    PLAIN.assign(label=None).to_parquet(tmp_path / "new.parquet")
    for file in filter(os.path.isfile, tmp_path.rglob("*")):
        with s3.open_output_stream(f"{place[5:]}/{file.relative_to(tmp_path)}", None) as stream:
            stream.write(file.read_bytes())
    for name in ("days é", "days é/*/*.parquet", "rows.csv.gz", "rows.xlsx", "*.jsonl"):
        settings = {"source": f"{place}/{name}", "output": f"{tmp_path}/out", "design": "random"}
        (row,) = json.loads(command(tmp_path, "run", settings, "--format", "json").stdout)
        assert [row[cell] for cell in ("tp", "fn", "fp", "tn")] == [10, 0, 10, 20], name

    settings = {"source": f"{place}/new.parquet", "design": "random", "id": "id"}
    command(tmp_path, "sample", settings, "--budget", 7, "--file", f"{place}/next.csv")
    assert len(pd.read_csv(s3.open_input_file(f"{place[5:]}/next.csv"))) == 7
    again = command(
        tmp_path, "sample", settings, "--budget", 9, "--file", f"{place}/next.csv", expect=2
    )
    assert "exists and may hold labels" in again.stderr


@pytest.mark.parametrize("setting", ["source", "output"])
@pytest.mark.parametrize(
    ("bucket", "variables", "words"),
    [
        ("absent", {}, "The bucket 's3://absent' does not exist"),
        ("evals", {"AWS_SECRET_ACCESS_KEY": "wrong-secret"}, "refused the key"),
        ("evals", {"AWS_ENDPOINT_URL": "http://127.0.0.1:{closed}"}, "does not answer"),
    ],
)
def test_a_store_that_cannot_be_used_is_named(s3, tmp_path, setting, bucket, variables, words):
    PLAIN.to_csv(tmp_path / "rows.csv")
    settings = {"source": f"{tmp_path}/rows.csv", "output": f"{tmp_path}/out", "design": "random"}
    variables = {name: value.format(closed=free_port()) for name, value in variables.items()}
    said = command(
        tmp_path, "run", settings | {setting: f"s3://{bucket}/x"}, expect=2, **variables
    ).stderr
    assert words in said
    assert not any(own in said for own in ("Traceback", KEY, "-secret"))


def test_a_password_in_a_location_is_refused_and_not_repeated():
    with pytest.raises(sm.SettingsError, match="would be stored") as refused:
        sm.run({"design": "random", "source": f"s3://{KEY}:{SECRET}@evals/rows"})
    assert SECRET not in str(refused.value)
