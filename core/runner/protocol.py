"""Framed messages between a parent and a child process: JSON, with arrays and bytes attached in binary."""

import json
import os
import queue
import shutil
import signal
import struct
import threading
import traceback
from typing import IO, Any, Callable, Dict, List, Optional

Message = Dict[str, Any]

# The parent skips whatever a login script or site hook prints before this line.
GREETING = b"\x00enginesmith-protocol-1\n"
SCRATCH_VARIABLE = "ENGINESMITH_SCRATCH"

_LENGTH = struct.Struct("<Q")
_MAX_JSON_BYTES = 1 << 28
_ATTACHMENT = "\x00attachment"


class ProtocolError(Exception):
    """The other side sent something that is not a message."""


class RequestError(Exception):
    """A request failed in a way that the parent can tell apart by `kind`."""

    def __init__(self, kind: str, message: str, details: Optional[List[Any]] = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.details = details or []


class Channel:
    """One end of a connection. Any thread may send; one thread receives."""

    def __init__(self, reader: IO[bytes], writer: IO[bytes]) -> None:
        self._reader = reader
        self._writer = writer
        self._sending = threading.Lock()

    def send(self, message: Message) -> None:
        attachments: List[bytes] = []

        def attach(value: Any) -> Message:
            if isinstance(value, bytes):
                attachments.append(value)
                return {_ATTACHMENT: len(value)}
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
        data = self._read(item[_ATTACHMENT])
        if "dtype" not in item:
            return data
        import numpy as np  # the window never receives arrays, and starts faster without it

        return np.frombuffer(data, item["dtype"]).reshape(item["shape"])

    def _read(self, size: int) -> bytes:
        data = self._reader.read(size)
        if len(data) != size:
            raise EOFError
        return data


def connect_to_parent() -> Channel:
    """Takes over stdin and stdout, and points the old stdout at stderr so that native code cannot corrupt it."""
    reader, writer = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches the parent too, and it decides
    writer.write(GREETING)
    writer.flush()
    return Channel(reader, writer)


def serve(channel: Channel, handlers: Dict[str, Callable[..., Any]]) -> None:
    """Answers requests until the parent goes away, which ends the process even in mid-request."""
    requests: queue.Queue[Message] = queue.Queue()
    threading.Thread(target=_listen, args=(channel, requests), daemon=True).start()
    while True:
        request = requests.get()
        try:
            reply = {"result": handlers[request["command"]](**request["arguments"])}
        except RequestError as error:
            reply = {"error": [error.kind, error.message, error.details]}
        except Exception as error:
            kind = "memory" if isinstance(error, MemoryError) else "unexpected"
            reply = {"error": [kind, "{}: {}".format(type(error).__name__, error), [traceback.format_exc()]]}
        channel.send(reply)


def _listen(channel: Channel, requests: "queue.Queue[Message]") -> None:
    try:
        while True:
            requests.put(channel.receive())
    finally:
        if SCRATCH_VARIABLE in os.environ:
            shutil.rmtree(os.environ[SCRATCH_VARIABLE], ignore_errors=True)
        os._exit(0)  # TensorRT and ONNX Runtime are both known to crash in their exit handlers
