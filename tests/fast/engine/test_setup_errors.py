"""A machine that lacks something gets one sentence with the fix. No test here runs Java."""

import importlib.metadata
import socket
import sys

import pytest

import spec_metrics as sm
from spec_metrics.engine.choice import get_session
from spec_metrics.engine.jvm import delta_jars, start_jvm
from spec_metrics.engine.preflight import delta_package, require_java, require_pyspark

PACKAGE = "io.delta:delta-spark_4.2_2.13:4.4.1"


def refusal(call, *arguments):
    with pytest.raises(sm.SetupError) as caught:
        call(*arguments)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.fixture
def install_java(tmp_path, monkeypatch):
    """Leaves PATH without Java, until the returned function puts one there."""
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(banner):
        (tmp_path / "java").write_text(f"#!/bin/sh\necho '{banner}' >&2\n")
        (tmp_path / "java").chmod(0o755)
        return str(tmp_path / "java")

    return install


@pytest.mark.parametrize(
    ("banner", "found"),
    [
        (None, "none was found"),
        ("The operation could not be completed. Unable to locate a Java Runtime.", "none was"),
        ('java version "1.8.0_402"', "this is Java 8"),
        ('openjdk version "11.0.22" 2024-01-16', "this is Java 11"),
    ],
)
def test_missing_or_old_java(install_java, banner, found):
    if banner:
        install_java(banner)
    message = refusal(require_java)
    assert found in message
    assert "install Java 17" in message


def test_java_is_recognised_below_other_lines(install_java):
    java = install_java('Picked up JAVA_TOOL_OPTIONS: -Xss4m\nopenjdk version "21" 2023-09-19')
    assert require_java() == java


def test_a_wrong_java_home_is_named_though_path_has_java(install_java, monkeypatch):
    install_java('openjdk version "17.0.15"')
    monkeypatch.setenv("JAVA_HOME", "/opt/removed-jdk")
    assert "JAVA_HOME is '/opt/removed-jdk'" in refusal(require_java)


@pytest.fixture
def install_delta(tmp_path, monkeypatch):
    """Leaves Python without packages, until the returned function adds delta-spark's metadata."""
    monkeypatch.setattr(sys, "path", [str(tmp_path)])

    def install(version, pyspark):
        folder = tmp_path / f"delta_spark-{version}.dist-info"
        folder.mkdir()
        lines = f"Name: delta-spark\nVersion: {version}\nRequires-Dist: pyspark{pyspark}\n"
        (folder / "METADATA").write_text(lines)
        importlib.invalidate_caches()

    return install


def test_a_missing_extra(install_delta, monkeypatch):
    monkeypatch.delitem(sys.modules, "pyspark", raising=False)
    assert "pip install '.[spark]'" in refusal(require_pyspark)
    assert "pip install '.[spark]'" in refusal(delta_package, "4.2.0")


@pytest.mark.parametrize(
    ("delta", "bounds", "spark", "artifact"),
    [
        ("3.3.3", ">=3.5.3,<3.6", "3.5.10", "delta-spark_2.12"),
        ("4.0.0", ">=4.0.0", "4.0.1", "delta-spark_2.13"),
        ("4.4.1", ">=4.0.1,<=4.2.0", "4.1.1", "delta-spark_4.1_2.13"),
    ],
)
def test_each_pair_has_its_own_jar(install_delta, delta, bounds, spark, artifact):
    install_delta(delta, bounds)
    assert delta_package(spark) == f"io.delta:{artifact}:{delta}"


@pytest.mark.parametrize(
    ("delta", "bounds", "spark"),
    [
        ("3.3.3", ">=3.5.3,<3.6", "4.2.0"),
        ("4.4.1", ">=4.0.1,<=4.2.0", "4.3.0"),
        ("4.1.0", ">=4.0.1", "4.3.0"),
        ("4.0.0", ">=4.0.0", "4.2.0"),
    ],
)
def test_a_mismatched_pair(install_delta, delta, bounds, spark):
    install_delta(delta, bounds)
    message = refusal(delta_package, spark)
    assert f"delta-spark {delta}" in message
    assert f"pyspark is {spark}" in message


def test_a_jar_folder_may_hold_other_releases(tmp_path, monkeypatch):
    ours = ["delta-spark_4.2_2.13-4.4.1.jar", "io.delta_delta-storage-4.4.1.jar", "shims-0.9.jar"]
    others = ["delta-spark_4.1_2.13-4.4.1.jar", "io.delta_delta-storage-3.3.3.jar", "notes.txt"]
    for name in ours + others:
        (tmp_path / name).touch()
    monkeypatch.setenv("SPEC_METRICS_JARS", str(tmp_path))
    assert [jar.name for jar in delta_jars(PACKAGE)] == ours

    (tmp_path / ours[1]).unlink()
    message = refusal(delta_jars, PACKAGE)
    assert f"SPEC_METRICS_JARS is '{tmp_path}', which has no delta-storage-4.4.1.jar" in message


def test_a_cache_that_cannot_be_written(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.delenv("SPEC_METRICS_JARS", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert "set XDG_CACHE_HOME" in refusal(delta_jars, PACKAGE)


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("SPARK_HOME", "/opt/removed-spark"),
        ("SPEC_METRICS_MEMORY", "8"),
        ("SPEC_METRICS_SPARK_LOG", "/no/such/folder/spark.log"),
    ],
)
def test_a_wrong_variable_is_named(install_java, monkeypatch, variable, value):
    install_java('openjdk version "17.0.15"')
    monkeypatch.setenv(variable, value)
    # `start_jvm` removes this, and later tests of the local engine need it back.
    monkeypatch.delenv("SPARK_CONNECT_MODE_ENABLED", raising=False)
    assert f"{variable} is '{value}'" in refusal(start_jvm)


def test_an_absent_server_is_reported_at_once_and_without_its_token(monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("SPARK_REMOTE", f"sc://127.0.0.1:{unused.getsockname()[1]}/;token=abc")
        message = refusal(get_session)
    assert "cannot be reached" in message
    assert "abc" not in message
