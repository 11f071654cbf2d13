"""Keeping everyone else off Sail's port.

Sail takes no token and no Unix socket, and does what any client asks, as the user who started it.
It runs in this process, though, so its sockets are ours to close.
"""

import os
import socket
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

Address = tuple[str, int]

_DESCRIPTORS = Path("/dev/fd")
_SECONDS_TO_CONNECT = 2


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
    with suppress(ConnectionRefusedError), socket.create_connection(address, _SECONDS_TO_CONNECT):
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
