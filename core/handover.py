"""Lets a second launch give its files to the window that is already open, without loading Qt.

The socket is in Linux's abstract namespace, so a killed window leaves nothing behind. Any user can reach such a
socket, so each side checks who the other is.
"""

import contextlib
import os
import socket
import struct
import zlib
from collections.abc import Sequence
from pathlib import Path

from core.folders import data_folder

_TAKEN = b"."
_ANSWER_SECONDS = 15  # the other window may itself be starting
_READ_SECONDS = 0.5
_CREDENTIALS = struct.Struct("iII")


def listen() -> socket.socket | None:
    """None if another window is listening."""
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind(_address())
    except OSError:
        listener.close()
        return None
    listener.listen()
    listener.setblocking(False)
    return listener


def hand_over(paths: Sequence[Path]) -> bool:
    """Whether a window took them."""
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_ANSWER_SECONDS)
        connection.connect(_address())
        if _is_this_user(connection):
            connection.sendall(b"\0".join(os.fsencode(path.absolute()) for path in paths))
            connection.shutdown(socket.SHUT_WR)
            return connection.recv(1) == _TAKEN
    return False


def receive(listener: socket.socket) -> list[Path] | None:
    """The files of one launch. None if it has given up and opened a window of its own."""
    with contextlib.suppress(OSError), listener.accept()[0] as connection, connection.makefile("rb") as stream:
        connection.settimeout(_READ_SECONDS)
        if _is_this_user(connection):
            names = stream.read().split(b"\0")
            connection.sendall(_TAKEN)
            return [Path(os.fsdecode(name)) for name in names if name]
    return None


def _address() -> str:
    """One for each user, screen and data folder."""
    screen = os.environ.get("DISPLAY", "").removesuffix(".0") or os.environ.get("WAYLAND_DISPLAY", "")
    return f"\0enginesmith-{os.getuid()}-{zlib.crc32(os.fsencode(f'{screen} {data_folder()}')):08x}"


def _is_this_user(connection: socket.socket) -> bool:
    _, user, _ = _CREDENTIALS.unpack(connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size))
    return user == os.getuid()
