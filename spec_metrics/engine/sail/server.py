"""Starting Sail, a Spark Connect server that runs inside this process, on loopback."""

from __future__ import annotations

import atexit
import logging
import os
import signal
import socket
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from spec_metrics.engine.errors import spark_errors
from spec_metrics.engine.kinds import USE_SPARK, local_sessions
from spec_metrics.engine.preflight import has_delta_rs, install_extra, memory_limit
from spec_metrics.errors import EngineError, SetupError

if TYPE_CHECKING:
    from pysail.spark import SparkConnectServer
    from pyspark.sql import SparkSession


log = logging.getLogger(__name__)

# Sail takes its settings from the environment alone.
SERVER_SETTINGS = {
    "RUST_LOG": "off",
    # Its other modes open more ports.
    "SAIL_MODE": "local",
    # Sail forgets an idle session's settings, and a notebook may lie idle for days.
    "SAIL_SPARK__SESSION_TIMEOUT_SECS": str(365 * 86_400),
    # Within a limit it spills to disk what it can, and otherwise fails with a message.
    "SAIL_RUNTIME__MEMORY_POOL__TYPE": "fair",
    # A file may be saved again between two calls.
    "SAIL_EXECUTION__FILE_LISTING_CACHE__TYPE": "none",
    "SAIL_PARQUET__FILE_METADATA_CACHE__TYPE": "none",
    # They leave out NaN, and Sail takes a column whose least and greatest are equal for constant.
    "SAIL_EXECUTION__COLLECT_STATISTICS": "false",
}
_CHANNEL_OPTIONS = [
    # gRPC would send even loopback traffic to `https_proxy`.
    ("grpc.enable_http_proxy", 0),
    # gRPC would hang up after half an hour of rest. This number stands for never.
    ("grpc.client_idle_timeout_ms", 2**31 - 1),
]
_SESSION_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}
_SECONDS_TO_CONNECT = 10


def is_installed() -> bool:
    return all(map(find_spec, ("pysail", "pyspark", "grpc"))) and has_delta_rs()


def start_sail() -> SparkSession:
    """A new engine, whose session becomes the active one."""
    spark = new_engine()
    # From here on, pyspark's functions make columns for Spark Connect.
    os.environ["SPARK_CONNECT_MODE_ENABLED"] = "1"
    return spark


def new_engine() -> SparkSession:
    if not is_installed():
        raise SetupError(f"The local engine is not installed: {install_extra('local')}.")
    if not can_be_closed():
        raise _not_private("this system does not list a process's sockets")
    # Before the port opens, so that it is open for as short a time as can be.
    import grpc
    from pyspark.sql.connect.client import DefaultChannelBuilder
    from pyspark.sql.connect.session import SparkSession as ConnectSession

    class Connected(DefaultChannelBuilder):
        def toChannel(self) -> grpc.Channel:
            return channel

    log.info("Starting the local engine")
    server = _started_server()
    address = cast(Address, server.listening_address)
    target = "{}:{}".format(*address)
    options = [*DefaultChannelBuilder.GRPC_DEFAULT_OPTIONS, *_CHANNEL_OPTIONS]
    channel = grpc.insecure_channel(target, options)
    try:
        with one_client_only(address):
            grpc.channel_ready_future(channel).result(_SECONDS_TO_CONNECT)
    except (OSError, grpc.FutureTimeoutError) as error:
        channel.close()
        server.stop()
        raise _not_private(str(error) or "it does not answer") from None
    _take_back_ctrl_c()
    with spark_errors("start the local engine"):
        spark = ConnectSession.builder.channelBuilder(Connected(f"sc://{target}")).create()
        # The client would try a lost engine for ten minutes, though the port stays closed.
        spark.client.set_retry_policies([])
        for key, value in _SESSION_SETTINGS.items():
            spark.conf.set(key, value)
    atexit.register(server.stop)
    atexit.register(channel.close)
    local_sessions[spark] = os.getpid()
    return cast("SparkSession", spark)


def revived(spark: SparkSession) -> SparkSession:
    """The session or, if its engine is lost, a new one. Sail hangs up on a suspended client."""
    if local_sessions[spark] != os.getpid():
        raise SetupError(
            "The local engine was started before this process was forked, and its threads stayed "
            "behind. Start worker processes with multiprocessing's 'spawn' method, or use threads."
        )
    try:
        with spark_errors("reach the local engine"):
            spark.conf.get("spark.sql.session.timeZone")
    except EngineError:
        spark.release_session_on_close = False  # type: ignore[attr-defined]
        spark.stop()
        return start_sail()
    return spark


def _started_server() -> SparkConnectServer:
    from pysail.spark import SparkConnectServer

    # Sail's own count leaves out its buffers, and the driver needs memory too.
    limit = {"SAIL_RUNTIME__MEMORY_POOL__FAIR__MAX_SIZE": str(memory_limit() or _memory() // 2)}
    before = {name: os.environ.get(name) for name in SERVER_SETTINGS | limit}
    os.environ.update(SERVER_SETTINGS | limit)
    try:
        server = SparkConnectServer(ip="127.0.0.1")
        server.start()
    finally:
        for name, value in before.items():
            del os.environ[name]
            if value is not None:
                os.environ[name] = value
    return server


def _memory() -> int:
    """The machine's, or its container's if that is less."""
    limits = (Path("/sys/fs/cgroup", own) for own in ("memory.max", "memory/memory.limit_in_bytes"))
    sizes = [path.read_text().strip() for path in limits if path.is_file()]
    whole = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([whole, *map(int, filter(str.isdigit, sizes))])


def _take_back_ctrl_c() -> None:
    """Once it serves, Sail shuts down on SIGINT. From another thread that cannot be undone."""
    handler = signal.getsignal(signal.SIGINT)
    if handler is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, handler)


def _not_private(why: str) -> SetupError:
    return SetupError(
        f"The local engine cannot close its port to other users of this machine, as {why}. "
        f"Run it on Linux (on Windows, in WSL), or {USE_SPARK}."
    )


# Keeping everyone else off Sail's port.
# Sail takes no token and no Unix socket, and does what any client asks, as the user who started it.
# It runs in this process, though, so its sockets are ours to close.

Address = tuple[str, int]

_DESCRIPTORS = Path("/dev/fd")
_SECONDS_TO_BE_REFUSED = 2


class _Socket(NamedTuple):
    descriptor: int
    own: Address
    peer: Address | None


def can_be_closed() -> bool:
    return _DESCRIPTORS.is_dir()


@contextmanager
def one_client_only(address: Address) -> Iterator[None]:
    """The connection that is made in the block is the only one that outlives it.

    Raises OSError unless that is seen to hold.
    """
    before = _sockets()
    listeners = [s.descriptor for s in before if s.own == address and s.peer is None]
    if len(listeners) != 1:
        raise OSError("its listening socket was not found")
    with socket.socket() as placeholder:
        try:
            yield
        finally:
            # Closing the descriptor would let Sail accept on whatever takes its number next.
            os.dup2(placeholder.fileno(), listeners[0], inheritable=False)
        _confirm_refused(address)
        _reserve(placeholder, address)
    now = _sockets()
    clients = [s.own for s in now if s.peer == address and s not in before]
    if len(clients) != 1:
        raise OSError("our own connection could not be told from others")
    for stranger in (s for s in now if s.own == address and s.peer not in (None, *clients)):
        with suppress(OSError), _borrowed(stranger.descriptor) as connection:
            # It may have ended meanwhile, and left its number to another socket.
            if connection.getpeername() == stranger.peer:
                connection.shutdown(socket.SHUT_RDWR)


def _confirm_refused(address: Address) -> None:
    with (
        suppress(ConnectionRefusedError),
        socket.create_connection(address, _SECONDS_TO_BE_REFUSED),
    ):
        raise OSError("it still accepts connections")


def _reserve(placeholder: socket.socket, address: Address) -> None:
    """A client that lost its connection dials again, and must not reach somebody else's server."""
    placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    placeholder.bind(address)
    placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)


def _sockets() -> list[_Socket]:
    """The TCP sockets of this process."""
    found = []
    for descriptor in (int(entry.name) for entry in _DESCRIPTORS.iterdir()):
        with suppress(OSError):
            if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                with _borrowed(descriptor) as own:
                    if own.type == socket.SOCK_STREAM and own.family != socket.AF_UNIX:
                        found.append(_Socket(descriptor, _plain(own.getsockname()), _peer(own)))
    return found


def _peer(own: socket.socket) -> Address | None:
    with suppress(OSError):
        return _plain(own.getpeername())
    return None


def _plain(address: Address) -> Address:
    """gRPC dials an IPv4 address from an IPv6 socket."""
    return address[0].removeprefix("::ffff:"), address[1]


@contextmanager
def _borrowed(descriptor: int) -> Iterator[socket.socket]:
    own = socket.socket(fileno=descriptor)
    try:
        yield own
    finally:
        own.detach()
