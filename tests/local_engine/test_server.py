"""The local engine's port, Ctrl-C, proxies and a lost engine, each in a process of its own."""

import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import pandas as pd
import psutil
import pytest

from tests.support.processes import COMMAND, environment, execute, settings_file

START = """
import os, signal, socket, sys, threading, time
import psutil
import spec_metrics as sm
from spec_metrics.engine.choice import get_session
from spec_metrics.engine.sail import server

def n_rows():
    return sm.evaluate("rows.csv", design="random").totals["n_rows"].item()
"""
# Rows for days, and nothing to hold in memory.
ENDLESS = "SELECT max(hash(id)) FROM range(1000000000000000)"
# Far more than anything here takes, and far less than the client's ten minutes of retries.
PATIENCE = 90


@pytest.fixture(autouse=True)
def in_a_folder_with_rows(tmp_path, monkeypatch):
    (tmp_path / "rows.csv").write_text("prediction,label\n1,1\n0,1\n0,0\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPEC_METRICS_ENGINE", "local")


@pytest.fixture(autouse=True)
def hearing_ctrl_c():
    """A shell's background job ignores it, and so would the processes that it starts."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def printed(script, **variables):
    done = execute(sys.executable, "-c", START + script, timeout=PATIENCE, **variables)
    assert done.stderr == ""
    return done.stdout.splitlines()


@contextmanager
def running(*command):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=environment(), text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_second_connection_is_refused_while_the_first_works():
    script = """
print(get_session().client._builder.endpoint, flush=True)
input()
me = psutil.Process()
print(n_rows(), [c for c in me.net_connections() if c.status == "LISTEN"], me.children())
"""
    with running(sys.executable, "-c", START + script) as process:
        host, port = process.stdout.readline().split(":")
        assert host == "127.0.0.1"
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection((host, int(port)))
        # Whoever listened there would be handed the job's next call.
        with pytest.raises(OSError, match="in use"):
            socket.create_server((host, int(port)))
        assert process.communicate("\n", PATIENCE) == ("3 [] []\n", "")


def test_a_connection_that_came_before_ours_is_cut():
    script = """
start = server._started_server

def with_a_stranger():
    global stranger
    started = start()
    stranger = socket.create_connection(started.listening_address, 30)
    # The greeting of HTTP/2, and empty settings. The answer shows that Sail serves the stranger.
    stranger.sendall(b"PRI * HTTP/2.0\\r\\n\\r\\nSM\\r\\n\\r\\n" + bytes([0, 0, 0, 4]) + bytes(5))
    print(bool(stranger.recv(1)))
    return started

server._started_server = with_a_stranger
print(n_rows())
while stranger.recv(1000):
    pass
print("cut")
"""
    assert printed(script) == ["True", "3", "cut"]


@pytest.mark.parametrize(
    ("system", "why"),
    [
        ("server._DESCRIPTORS /= 'absent'", "does not list a process's sockets"),
        ("os.dup2 = lambda *_, **__: None", "it still accepts connections"),
    ],
)
def test_it_does_not_start_where_the_port_stays_open(system, why):
    script = f"""
{system}
try:
    n_rows()
except sm.SetupError as error:
    print(error)
print([c for c in psutil.Process().net_connections() if c.status == "LISTEN"])
"""
    message, listening = printed(script)
    assert why in message
    assert "set SPEC_METRICS_ENGINE to spark" in message
    assert listening == "[]"


def test_a_lost_engine_is_an_error_and_the_next_call_starts_another():
    script = """
first = get_session()
for own in server._sockets():
    if own.peer and "{}:{}".format(*own.own) == first.client._builder.endpoint:
        with server._borrowed(own.descriptor) as connection:
            connection.shutdown(socket.SHUT_RDWR)
try:
    sm.evaluate("rows.csv", design="random", spark=first)
except sm.EngineError as error:
    print(error)
print(n_rows(), get_session() is first)
"""
    message, after = printed(script)
    assert "the connection to the engine is lost" in message
    assert after == "3 False"


def test_after_ctrl_c_the_next_call_works():
    script = f"""
spark = get_session()
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    spark.sql("{ENDLESS}").collect()
except KeyboardInterrupt:
    print(n_rows(), get_session() is spark)
"""
    assert printed(script) == ["3 True"]


@pytest.mark.long
def test_ctrl_c_ends_a_command_that_is_counting(tmp_path):
    rows = pd.DataFrame({"prediction": 1, "label": 1, "n": range(3000)})
    rows.to_parquet("rows.parquet")
    query = "SELECT a.* FROM input a, input b, input c, input d WHERE a.n * b.n + 1 = -c.n * d.n"
    job = settings_file(
        tmp_path, source="./rows.parquet", output="./out", design="random", query=query
    )
    with running(*COMMAND, "run", job) as process:
        assert "Starting the local engine" in process.stderr.readline()
        usage = psutil.Process(process.pid)
        started = usage.cpu_times().user
        while usage.cpu_times().user < started + 3:
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.1)
        process.send_signal(signal.SIGINT)
        _, said = process.communicate(timeout=PATIENCE)
    assert process.returncode == 130
    assert "Traceback" not in said


def test_no_proxy_hears_of_the_engine():
    control = """
import grpc, sys
channel = grpc.insecure_channel(sys.argv[1])
channel.subscribe(lambda _: None, try_to_connect=True)
input()
"""
    with socket.create_server(("127.0.0.1", 0)) as proxy, pytest.MonkeyPatch.context() as patch:
        for name in ("no_proxy", "NO_PROXY", "no_grpc_proxy"):
            patch.delenv(name, raising=False)
        for name in ("grpc_proxy", "https_proxy", "http_proxy", "all_proxy"):
            for spelled in (name, name.upper()):
                patch.setenv(spelled, "http://{}:{}".format(*proxy.getsockname()))
        assert printed("print(n_rows())") == ["3"]
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()

        # A channel with gRPC's defaults does call on this proxy.
        proxy.settimeout(PATIENCE)
        own = "{}:{}".format(*proxy.getsockname())
        with running(sys.executable, "-c", control, own):
            connection, _ = proxy.accept()
            with connection:
                assert connection.recv(7) == b"CONNECT"


@pytest.mark.long
def test_past_its_memory_it_spills_or_stops_with_a_message():
    script = """
from spec_metrics.engine.choice import get_session
from spec_metrics.engine.errors import spark_errors
import spec_metrics as sm

spark = get_session()
ids = spark.range(3_000_000).selectExpr("concat('a long id of an item ', id) AS item")
print(ids.groupBy("item").count().count())
try:
    with spark_errors("join"):
        ids.join(ids.selectExpr("item", "1 AS one"), "item", "full").count()
except sm.EngineError as error:
    print(error)
"""
    limited = {"SPEC_METRICS_ENGINE": "local", "SPEC_METRICS_MEMORY": "60m"}
    grouped, joined = execute(sys.executable, "-c", script, **limited).stdout.splitlines()
    assert grouped == "3000000"
    assert "ran out of memory" in joined and "SPEC_METRICS_MEMORY" in joined
