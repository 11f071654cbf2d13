"""Real Ivy, against a small Maven mirror on loopback."""

import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import spec_metrics as sm
from spec_metrics.engine.jvm import delta_jars

PACKAGE = "io.delta:delta-spark_2.13:9.9"
JARS = {"io.delta_delta-spark_2.13-9.9.jar", "io.delta_delta-storage-9.9.jar"}


def publish(root, artifact, *needs):
    def names(group, name):
        return f"<groupId>{group}</groupId><artifactId>{name}</artifactId><version>9.9</version>"

    folder = root / "io" / "delta" / artifact / "9.9"
    folder.mkdir(parents=True)
    listed = "".join(f"<dependency>{names(*need)}</dependency>" for need in needs)
    pom = f"<project>{names('io.delta', artifact)}<dependencies>{listed}</dependencies></project>"
    (folder / f"{artifact}-9.9.pom").write_text(pom)
    (folder / f"{artifact}-9.9.jar").write_text(artifact)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    root = tmp_path / "maven"
    publish(root, "delta-spark_2.13", ("io.delta", "delta-storage"), ("org.apache.hadoop", "big"))
    publish(root, "delta-storage")

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=root)

        def do_GET(self):
            if self.path.endswith("delta-storage-9.9.jar"):
                server.everyone_is_fetching.wait(timeout=120)
            super().do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.root, server.everyone_is_fetching = root, threading.Barrier(1)
        monkeypatch.setenv("SPEC_METRICS_MAVEN_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.delenv("SPEC_METRICS_JARS", raising=False)
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def fetch(_=None):
    return {jar.name for jar in delta_jars(PACKAGE)}


def test_racing_fetches_both_succeed_and_later_starts_need_no_network(mirror, tmp_path):
    mirror.everyone_is_fetching = threading.Barrier(2)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(fetch, range(2))) == [JARS, JARS]
    assert len(list((tmp_path / "cache" / "spec-metrics").iterdir())) == 1
    mirror.root.rename(tmp_path / "gone")
    assert fetch() == JARS


def test_a_fetch_that_fails_halfway_leaves_nothing(mirror, tmp_path):
    next(mirror.root.rglob("delta-storage-9.9.jar")).unlink()
    with pytest.raises(sm.SetupError, match=f"Could not fetch {PACKAGE} from the mirror"):
        fetch()
    assert list((tmp_path / "cache" / "spec-metrics").iterdir()) == []
