"""Delta's JARs for the embedded Spark: from a local folder, or fetched once and kept."""

import logging
import os
import subprocess
import tempfile
from pathlib import Path
from typing import IO
from xml.sax.saxutils import quoteattr

from spec_metrics.engine.preflight import require_java, require_spark_home
from spec_metrics.errors import SetupError

log = logging.getLogger(__name__)

JARS_VARIABLE = "SPEC_METRICS_JARS"
MIRROR_VARIABLE = "SPEC_METRICS_MAVEN_MIRROR"

# Spark loads its own copies of these first, and they are four fifths of the download.
_IN_SPARK = (
    "org.apache.hadoop",
    "org.apache.logging.log4j",
    "org.apache.parquet",
    "org.apache.spark",
    "org.scala-lang",
    "org.slf4j",
)
_IVY_SETTINGS = """\
<ivysettings><settings defaultResolver="central"/>
<resolvers><ibiblio name="central" m2compatible="true" {root}/></resolvers></ivysettings>"""
_IVY_MODULE = """\
<ivy-module version="2.0"><info organisation="spec-metrics" module="delta"/><dependencies>
<dependency org="{0}" name="{1}" rev="{2}" conf="default"/>{excludes}</dependencies></ivy-module>"""


def delta_jars(package: str, log_file: IO[str] | None = None) -> list[Path]:
    """The JARs of the Maven `package` and of what it needs. A fetch prints to `log_file`."""
    if named := os.environ.get(JARS_VARIABLE):
        return _jars_in(Path(named), package, f"{JARS_VARIABLE} is {named!r}, which")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser().resolve()
    folder = cache / "spec-metrics" / "-".join(package.split(":")[1:])
    if not any(folder.glob("*.jar")):
        log.info("Fetching Delta's JARs, once, into %s", folder)
        try:
            _fetch(package, folder, log_file)
        except OSError as error:
            raise SetupError(
                f"Cannot keep Delta's JARs in {str(folder)!r} ({error.strerror}): set "
                f"XDG_CACHE_HOME to a writable folder, or {JARS_VARIABLE} to a folder of the JARs."
            ) from None
    return _jars_in(folder, package, f"The folder {str(folder)!r}")


def _fetch(package: str, folder: Path, log_file: IO[str] | None) -> None:
    """Ivy's cache is not safe to share, so each process has its own, and one rename publishes."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".fetching-") as scratch:
        _write_ivy_files(package, Path(scratch))
        ivy = next(require_spark_home().glob("jars/ivy-*.jar"))
        command = [
            require_java(),
            "-jar",
            str(ivy),
            "-settings",
            "ivysettings.xml",
            "-cache",
            "cache",
        ]
        command += ["-retrieve", "jars/[organisation]_[artifact]-[revision](-[classifier]).[ext]"]
        output = log_file or subprocess.DEVNULL
        if subprocess.run(command, cwd=scratch, stdout=output, stderr=output).returncode:
            raise _unreachable(package)
        try:
            Path(scratch, "jars").rename(folder)
        except OSError:
            another_was_first = any(folder.glob("*.jar"))
            if not another_was_first:
                raise


def _write_ivy_files(package: str, scratch: Path) -> None:
    mirror = os.environ.get(MIRROR_VARIABLE)
    settings = _IVY_SETTINGS.format(root=f"root={quoteattr(mirror)}" if mirror else "")
    excludes = "".join(f'<exclude org="{organisation}"/>' for organisation in _IN_SPARK)
    module = _IVY_MODULE.format(*package.split(":"), excludes=excludes)
    (scratch / "ivysettings.xml").write_text(settings, encoding="utf-8")
    (scratch / "ivy.xml").write_text(module, encoding="utf-8")


def _unreachable(package: str) -> SetupError:
    # A mirror's address may hold a password, so it is not repeated.
    place = f"the mirror in {MIRROR_VARIABLE}" if os.environ.get(MIRROR_VARIABLE) else "Maven"
    return SetupError(
        f"Could not fetch {package} from {place}: check the network, or set "
        f"{MIRROR_VARIABLE} to a Maven mirror's URL, or {JARS_VARIABLE} to a folder of the JARs."
    )


def _jars_in(folder: Path, package: str, named: str) -> list[Path]:
    jars = sorted(folder.expanduser().resolve().glob("*.jar"))
    _, artifact, version = package.split(":")
    for needed in (f"{artifact}-{version}.jar", f"delta-storage-{version}.jar"):
        if not any(jar.name.endswith(needed) for jar in jars):
            raise SetupError(
                f"{named} has no {needed}: set {JARS_VARIABLE} to a folder with {package} and "
                "its dependencies."
            )
    # An Ivy folder may also hold the JARs of other Delta releases, or for other Sparks.
    wanted = {"delta-spark": f"{artifact}-{version}.jar", "delta-": f"-{version}.jar"}
    return [
        jar
        for jar in jars
        if all(jar.name.endswith(ending) for mark, ending in wanted.items() if mark in jar.name)
    ]
