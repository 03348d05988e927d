"""Framed messages between a parent and a child process: JSON, with arrays and bytes attached in binary."""

import contextlib
import errno
import json
import os
import queue
import re
import signal
import struct
import threading
import traceback
from typing import IO, Any, Callable, Dict, List, Optional, Tuple

Message = Dict[str, Any]

# The parent skips whatever a login script or site hook prints before this line.
GREETING = b"\x00enginesmith-protocol-1\n"
HEARTBEAT: Message = {}

_LENGTH = struct.Struct("<Q")
_MAX_JSON_BYTES = 1 << 28
_ATTACHMENT = "\x00attachment"
_DTYPE = re.compile(r"[<>|][biufc][0-9]{1,2}\Z")
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


class ProtocolError(Exception):
    """The other side sent something that is not a message."""


class RequestError(Exception):
    """A request failed in a way that the parent can tell apart by `kind`."""

    def __init__(self, kind: str, message: str, details: Optional[List[Any]] = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.details = details or []


class _Packed:
    """An array that is only passing through."""

    def __init__(self, header: Message, data: bytes) -> None:
        self.header = header
        self.data = data


class Channel:
    """One end of a connection. Any thread may send; one thread receives.

    One that does not unpack arrays can only pass them on, and needs no numpy.
    """

    def __init__(self, reader: IO[bytes], writer: IO[bytes], unpacks: bool = True) -> None:
        self._unpacks = unpacks
        self._reader = reader
        self._writer = writer
        self._sending = threading.Lock()

    def send(self, message: Message) -> None:
        attachments: List[bytes] = []

        def attach(value: Any) -> Message:
            if isinstance(value, bytes):
                attachments.append(value)
                return {_ATTACHMENT: len(value)}
            if isinstance(value, _Packed):
                attachments.append(value.data)
                return value.header
            attachments.append(value.tobytes())
            return {_ATTACHMENT: value.nbytes, "dtype": value.dtype.str, "shape": value.shape}

        text = json.dumps(message, default=attach).encode("ascii")
        with self._sending:
            for piece in [_LENGTH.pack(len(text)), text, *attachments]:
                self._writer.write(piece)
            self._writer.flush()

    def receive(self) -> Message:
        """The next message. Raises EOFError when the other side has gone."""
        (length,) = _LENGTH.unpack(self._read(_LENGTH.size))
        if length > _MAX_JSON_BYTES:
            raise ProtocolError("a message claims to be {} bytes long".format(length))
        try:
            message = json.loads(self._read(length).decode("ascii"), object_hook=self._detach)
        except (ValueError, TypeError, KeyError, OverflowError, MemoryError, RecursionError) as error:
            raise ProtocolError(str(error)) from error
        if not isinstance(message, dict):
            raise ProtocolError("a message is not an object")
        return message

    def _detach(self, item: Message) -> Any:
        if _ATTACHMENT not in item:
            return item
        if item[_ATTACHMENT] < 0 or not _DTYPE.match(item.get("dtype", "|u1")):
            raise ProtocolError("an attachment has an impossible size or type")
        data = self._read(item[_ATTACHMENT])
        if "dtype" not in item:
            return data
        if not self._unpacks:
            return _Packed(item, data)
        import numpy as np  # the window never receives arrays, and starts faster without it

        return np.frombuffer(data, item["dtype"]).reshape(item["shape"])

    def _read(self, size: int) -> bytes:
        data = self._reader.read(size)
        if len(data) != size:
            raise EOFError
        return data


def connect_to_parent() -> Channel:
    return Channel(*take_over_pipes())


def take_over_pipes() -> Tuple[IO[bytes], IO[bytes]]:
    """Takes stdin and stdout, and points the old stdout at stderr so that native code cannot corrupt it."""
    reader, writer = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches the parent too, and it decides
    writer.write(GREETING)
    writer.flush()
    return reader, writer


def serve(
    channel: Channel, handlers: Dict[str, Callable[..., Any]], on_leaving: Callable[[], None] = lambda: None
) -> None:
    """Answers requests until the parent goes away, which ends the process even in mid-request."""
    requests: queue.Queue[Message] = queue.Queue()
    threading.Thread(target=_listen, args=(channel, requests, on_leaving), daemon=True).start()
    while True:
        request = requests.get()
        try:
            reply = {"result": handlers[request["command"]](**request["arguments"])}
        except RequestError as error:
            reply = {"error": [error.kind, error.message, error.details]}
        except Exception as error:
            reply = {"error": _describe(error)}
        channel.send(reply)


def _describe(error: Exception) -> List[Any]:
    if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
        return ["disk", error.strerror, []]
    kind = "memory" if isinstance(error, MemoryError) else "unexpected"
    return [kind, "{}: {}".format(type(error).__name__, error), [traceback.format_exc()]]


def _listen(channel: Channel, requests: "queue.Queue[Message]", on_leaving: Callable[[], None]) -> None:
    try:
        with contextlib.suppress(EOFError, OSError, ProtocolError):
            while True:
                request = channel.receive()
                if request != HEARTBEAT:
                    requests.put(request)
        on_leaving()
    finally:
        os._exit(0)  # TensorRT and ONNX Runtime are both known to crash in their exit handlers
