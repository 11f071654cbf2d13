"""What an engine needs, checked before it is started."""

import os
import re
import shutil
import socket
import subprocess
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from spec_metrics.errors import SetupError

_OLDEST_DELTA_RS = Version("1.7")
# These releases declare no upper bound, yet have no JAR for a later Spark.
_UNDECLARED_BOUNDS = {"4.0.0": "<4.1", "4.0.1": "<4.1", "4.1.0": "<4.2"}
_CONNECT_PORT = 15002
_SECONDS_TO_CONNECT = 10
# Through one of these, the client may reach a server that we cannot.
_PROXY_VARIABLES = ("grpc_proxy", "https_proxy", "http_proxy")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def install_extra(name: str) -> str:
    return f"install spec-metrics with its `{name}` extra (in a clone: pip install '.[{name}]')"


def require_pyspark() -> None:
    if find_spec("pyspark") is None:
        raise SetupError(
            f"This needs an engine, and pyspark is not installed: {install_extra('local')}, or, "
            f"if there is Java, {install_extra('spark')}."
        )


def has_delta_rs() -> bool:
    try:
        return Version(metadata.version("deltalake")) >= _OLDEST_DELTA_RS
    except metadata.PackageNotFoundError:
        return False


def require_jvm() -> str:
    """The Maven coordinates of Delta for the embedded Spark, if all that it needs is there."""
    import pyspark

    require_spark_home()
    package = delta_package(pyspark.__version__)
    require_java()
    return package


def require_server() -> None:
    """Spark's client would go on trying an absent server for ten minutes."""
    remote = os.environ.get("SPARK_REMOTE", "")
    has_proxy = any(name.lower() in _PROXY_VARIABLES for name in os.environ)
    if not remote.startswith("sc://"):
        return
    # The rest of the address may hold a token.
    server = re.split("[/;]", remote.removeprefix("sc://"))[0]
    try:
        address = urlsplit(f"//{server}")
        if not has_proxy or proxy_bypass(address.hostname or "") or address.hostname in _LOOPBACK:
            place = (address.hostname, address.port or _CONNECT_PORT)
            socket.create_connection(place, _SECONDS_TO_CONNECT).close()
    except (OSError, ValueError) as error:
        raise SetupError(
            f"SPARK_REMOTE names the server {server!r}, which cannot be reached: {error}. Start "
            "it, correct the address, or unset SPARK_REMOTE to use the embedded Spark."
        ) from None


def require_spark_home() -> Path:
    """The folder of Spark's own scripts and JARs."""
    import pyspark

    named = os.environ.get("SPARK_HOME")
    home = Path(named or Path(pyspark.__file__).parent).resolve()
    # A vendor's build adds a suffix to the version.
    line = ".".join(pyspark.__version__.split(".")[:2])
    if any(home.glob(f"jars/spark-core_*-{line}.*.jar")):
        return home
    if named:
        raise SetupError(
            f"SPARK_HOME is {named!r}, which holds no Spark {line} to match pyspark: unset it, "
            "to use the Spark that pyspark brings."
        )
    raise SetupError(
        "This pyspark is only a client of Spark Connect: set SPARK_REMOTE to a server, "
        f"such as sc://localhost:15002, or {install_extra('spark')}."
    )


def delta_package(spark_version: str) -> str:
    """The Maven coordinates of the installed delta-spark's JAR for this Spark."""
    try:
        delta = metadata.distribution("delta-spark")
    except metadata.PackageNotFoundError:
        raise SetupError(
            f"This needs Delta Lake, and delta-spark is not installed: {install_extra('spark')}."
        ) from None
    supported = SpecifierSet(_UNDECLARED_BOUNDS.get(delta.version, ""))
    for requirement in map(Requirement, delta.requires or []):
        if requirement.name == "pyspark":
            supported &= requirement.specifier
    if not supported.contains(spark_version, prereleases=True):
        raise SetupError(
            f"delta-spark {delta.version} works with pyspark{supported}, but pyspark is "
            f"{spark_version}: {install_extra('spark')}, which brings a pair that works."
        )
    major, minor = spark_version.split(".")[:2]
    if major == "3":
        return f"io.delta:delta-spark_2.12:{delta.version}"
    spark_line = "" if delta.version.startswith("4.0.") else f"_{major}.{minor}"
    return f"io.delta:delta-spark{spark_line}_2.13:{delta.version}"


def require_java() -> str:
    """The `java` that Spark will run."""
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=Path(home, "bin") if home else None)
    if java is None and home:
        raise SetupError(
            f"Spark needs Java, and JAVA_HOME is {home!r}, which has no bin/java: "
            "point it at Java 17 or 21, or unset it."
        )
    banner = subprocess.run([java, "-version"], capture_output=True, text=True) if java else None
    version = re.search(r'version "(?:1\.)?(\d+)', banner.stderr) if banner else None
    if java is None or version is None or int(version[1]) < 17:
        found = f"this is Java {version[1]}" if version else "none was found"
        raise SetupError(
            f"Spark needs Java 17 or later, and {found}: install Java 17 or 21, "
            "and put it on PATH or set JAVA_HOME. The `local` extra is an engine without Java."
        )
    return os.path.abspath(java)  # noqa: PTH100


def memory_limit() -> int | None:
    """Returns the memory limit in bytes, if the user has set one."""
    if not (size := os.environ.get("SPEC_METRICS_MEMORY")):
        return None
    if not (match := re.fullmatch(r"([1-9]\d*) ?([mgt])b?", size.strip().lower())):
        raise SetupError(
            f"SPEC_METRICS_MEMORY is {size!r}: give a whole number and a unit, such as 8g or 1500m."
        )
    return int(match[1]) * 1024 ** (2 + "mgt".index(match[2]))
