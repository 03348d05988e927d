"""What SSH starts on a remote board: it holds the job's files, runs the runner, and leaves nothing when the PC goes.

It loads no native library, so it outlives any crash of the runner and can report it.
"""

import fcntl
import os
import select
from typing import IO, Any, Callable, Dict, List, Optional, cast

from .chunks import CHUNK_BYTES, ChunkCache
from .janitor import Scratch
from .process import ChildDied, code_command
from .protocol import Channel, Message, RequestError, serve, take_over_pipes
from .station import Station

_PYCUDA_BUILDER = (
    "from core.runner.protocol import connect_to_parent, serve; from launcher.nvidia import ensure_pycuda;"
    "serve(connect_to_parent(), {'compile': ensure_pycuda})"
)


class Agent(Station):
    def __init__(self, notify: Callable[[Message], None], home: str) -> None:
        super().__init__(notify, os.path.join(home, "runner-packages"), home, relays=True)
        self._home = home
        self._scratch = Scratch()
        self._chunks = ChunkCache(os.path.join(home, "chunks"))
        self._lock = os.open(home, os.O_RDONLY)

    def call(self, command: str, arguments: Message, timeout: Optional[float], patience: Optional[float]) -> Any:
        try:
            return super().call(command, arguments, timeout, patience)
        except ChildDied as death:
            raise RequestError("died", str(death), [death.status, death.last_output, death.timed_out]) from death

    def claim(self, waits: bool) -> bool:
        """Whether the board is ours, as it then stays until this process ends."""
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | (0 if waits else fcntl.LOCK_NB))
        except BlockingIOError:
            return False
        return True

    def reserve(self, name: str) -> str:
        """The path for one of the job's files."""
        path = os.path.join(self._scratch.path, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return path

    def fill(self, path: str, first: int, digests: List[str]) -> List[int]:
        """Rewrites the file from chunk number `first` on. Returns the numbers of those that must be sent."""
        with open(path, "ab") as file:
            file.truncate(first * CHUNK_BYTES)
        missing = []
        for number, digest in enumerate(digests, first):
            data = self._chunks.get(digest)
            if data is None:
                missing.append(number)
            else:
                _write_chunk(path, number, data)
        return missing

    def write(self, path: str, number: int, data: bytes) -> None:
        _write_chunk(path, number, data)
        self._chunks.put(data)

    def read(self, path: str, number: int) -> Optional[bytes]:
        if not os.path.exists(path):
            return None
        with open(path, "rb") as file:
            file.seek(number * CHUNK_BYTES)
            return file.read(CHUNK_BYTES)

    def build_pycuda(self, python: str, again: str) -> None:
        self._spawn(code_command(python, _PYCUDA_BUILDER))
        self.call("compile", {"python": python, "environment": self._home, "again": again}, None, None)

    def close(self) -> None:
        super().close()
        self._scratch.close()
        self._chunks.prune()

    def commands(self) -> Dict[str, Callable[..., Any]]:
        names = "describe locate launch is_running call stop claim reserve fill write read build_pycuda"
        return {name: getattr(self, name) for name in names.split()}


class _ImpatientReader:
    """Takes silence for the end of the input, since sshd may need hours to notice a cable that was pulled."""

    def __init__(self, pipe: IO[bytes], seconds: float) -> None:
        self._pipe = pipe
        self._seconds = seconds

    def read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size and select.select([self._pipe], [], [], self._seconds)[0]:
            piece = os.read(self._pipe.fileno(), min(size - len(data), 1 << 20))
            if not piece:
                break
            data += piece
        return bytes(data)


def main(home: str, silence_seconds: float) -> None:
    reader, writer = take_over_pipes()
    channel = Channel(cast(IO[bytes], _ImpatientReader(reader, silence_seconds)), writer, unpacks=False)
    agent = Agent(channel.send, home)
    serve(channel, agent.commands(), agent.close)


def _write_chunk(path: str, number: int, data: bytes) -> None:
    with open(path, "r+b") as file:
        file.seek(number * CHUNK_BYTES)
        file.write(data)
