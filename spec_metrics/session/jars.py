"""Where the embedded Spark gets Delta's JARs: Maven Central, a mirror, or a local folder."""

import os
from pathlib import Path
from xml.sax.saxutils import quoteattr

from spec_metrics.errors import SetupError

JARS_VARIABLE = "SPEC_METRICS_JARS"
MIRROR_VARIABLE = "SPEC_METRICS_MAVEN_MIRROR"


def jar_config(package: str, scratch: Path) -> dict[str, str]:
    if folder := os.environ.get(JARS_VARIABLE):
        return {"spark.jars": ",".join(jar.as_uri() for jar in _local_jars(folder, package))}
    mirror = os.environ.get(MIRROR_VARIABLE)
    root = f" root={quoteattr(mirror)}" if mirror else ""
    # Spark's own resolver chain goes on to a second repository, slowly where it is unreachable.
    ivy_settings = scratch / "ivysettings.xml"
    ivy_settings.write_text(
        '<ivysettings><settings defaultResolver="central"/><resolvers>'
        f'<ibiblio name="central" m2compatible="true"{root}/></resolvers></ivysettings>',
        encoding="utf-8",
    )
    return {"spark.jars.packages": package, "spark.jars.ivySettings": str(ivy_settings)}


def unreachable(package: str) -> SetupError:
    # A mirror's address may hold a password, so it is not repeated.
    place = f"the mirror in {MIRROR_VARIABLE}" if os.environ.get(MIRROR_VARIABLE) else "Maven"
    return SetupError(
        f"Spark could not fetch {package} from {place}: check the network, or set "
        f"{MIRROR_VARIABLE} to a Maven mirror's URL, or {JARS_VARIABLE} to a folder of the JARs."
    )


def _local_jars(folder: str, package: str) -> list[Path]:
    jars = sorted(Path(folder).expanduser().resolve().glob("*.jar"))
    _, artifact, version = package.split(":")
    for needed in (f"{artifact}-{version}.jar", f"delta-storage-{version}.jar"):
        if not any(jar.name.endswith(needed) for jar in jars):
            raise SetupError(
                f"{JARS_VARIABLE} is {folder!r}, which has no {needed}: point it at a folder "
                f"with {package} and its dependencies."
            )
    # An Ivy folder may also hold the JARs of other Delta releases, or for other Sparks.
    wanted = {"delta-spark": f"{artifact}-{version}.jar", "delta-": f"-{version}.jar"}
    return [
        jar
        for jar in jars
        if all(jar.name.endswith(ending) for mark, ending in wanted.items() if mark in jar.name)
    ]
