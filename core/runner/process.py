"""The parent's side of a child process that speaks the runner protocol."""

import collections
import contextlib
import fcntl
import os
import signal
import subprocess
import threading
from typing import IO, Any, Callable, Deque, List, Optional, cast

from .janitor import REMOVE, Scratch
from .protocol import GREETING, Channel, Message, ProtocolError, RequestError
from .watchdog import Watchdog

# A folder, or on a remote board a zip file.
_ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.realpath(__file__))))
# Replaces the working directory on sys.path, where a user's own tensorrt.py or numpy.py might lie.
_BOOTSTRAP = "import runpy, sys; sys.path[0] = sys.argv[1]; "
_LONGEST_LINE = 1 << 16
_SET_PIPE_SIZE, _PIPE_BYTES = 1031, 1 << 20  # Python names that request only from 3.10


def code_command(python: str, code: str) -> List[str]:
    return [python, "-c", _BOOTSTRAP + code, _ROOT]


def module_command(python: str, module: str) -> List[str]:
    return [*code_command(python, "runpy.run_module(sys.argv[2], run_name='__main__')"), module]


class ChildDied(Exception):
    def __init__(self, status: int, last_output: List[str], timed_out: bool) -> None:
        self.status = status
        self.signal = signal.Signals(-status) if -status in set(signal.Signals) else None
        self.last_output = last_output
        self.timed_out = timed_out
        super().__init__(self.signal.name if self.signal else "exit status {}".format(status))


class Process:
    """Has a temporary folder of its own. Neither outlives this process, however it ends.

    With `own_group`, everything that the child starts is stopped with it.
    """

    def __init__(
        self, command: List[str], on_output: Callable[[str], None], own_group: bool = False, unpacks: bool = True
    ) -> None:
        self._scratch = Scratch()
        self._own_group = own_group
        self._greeted = False
        self._timed_out = False
        self._last_output: Deque[str] = collections.deque(maxlen=8)
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=dict(os.environ, TMPDIR=self._scratch.path),
                start_new_session=own_group,
            )
        except BaseException:
            self._scratch.close()
            raise
        self._scratch.janitor.plan("kill -9 {}{}; {}".format("-" * own_group, self._process.pid, REMOVE))
        self._stdin, self._stdout, self._stderr = (
            cast(IO[bytes], pipe) for pipe in (self._process.stdin, self._process.stdout, self._process.stderr)
        )
        for pipe in (self._stdin, self._stdout):
            with contextlib.suppress(OSError):  # a small pipe only makes tensors slower to pass
                fcntl.fcntl(pipe, _SET_PIPE_SIZE, _PIPE_BYTES)
        self._channel = Channel(self._stdout, self._stdin, unpacks)
        self._relay = threading.Thread(target=self._relay_output, args=(on_output,), daemon=True)
        self._relay.start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def call(
        self,
        command: str,
        arguments: Message,
        on_event: Callable[[Message], None] = lambda message: None,
        timeout: Optional[float] = None,
        patience: Optional[float] = None,
    ) -> Any:
        """The child's answer. Raises RequestError if the command failed and ChildDied if the child did.

        `Watchdog` explains the two limits.
        """
        watchdog = Watchdog(self._process.pid, timeout, patience, self._time_out)
        try:
            if timeout or patience:
                watchdog.start()
            self._await_greeting()
            self._channel.send({"command": command, "arguments": arguments})
            message = self._channel.receive()
            while "event" in message:
                watchdog.heard()
                on_event(message)
                message = self._channel.receive()
            return _answer_in(message)
        except (EOFError, BrokenPipeError, ProtocolError) as error:
            raise self._obituary() from error
        finally:
            watchdog.dismiss()

    def terminate(self) -> None:
        """Asks the child to stop. Safe from any thread, like `kill`."""
        self._process.terminate()

    def kill(self) -> None:
        if self._own_group:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._reap()
        for pipe in (self._stdin, self._stdout):
            with contextlib.suppress(OSError):
                pipe.close()
        self._scratch.close()

    def _await_greeting(self) -> None:
        while not self._greeted:
            self._greeted = self._read_line().endswith(GREETING)

    def _read_line(self) -> bytes:
        line = self._stdout.readline()
        if not line:
            raise EOFError
        return line

    def _time_out(self) -> None:
        self._timed_out = True
        self.kill()

    def _await_exit(self, seconds: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=seconds)

    def _obituary(self) -> ChildDied:
        self._await_exit(5)
        self.kill()
        return ChildDied(self._reap(), list(self._last_output), self._timed_out)

    def _reap(self) -> int:
        self._scratch.janitor.plan(REMOVE)  # its number is about to be free for another process
        status = self._process.wait()
        self._relay.join(timeout=2)
        return status

    def _relay_output(self, on_output: Callable[[str], None]) -> None:
        with self._stderr:
            for raw in iter(lambda: self._stderr.readline(_LONGEST_LINE), b""):
                line = raw.decode(errors="replace").rstrip()
                if line:
                    self._last_output.append(line)
                    on_output(line)


def _answer_in(message: Message) -> Any:
    if "result" in message:
        return message["result"]
    error = message.get("error")
    if isinstance(error, list) and list(map(type, error)) == [str, str, list]:
        raise RequestError(*error)
    raise ProtocolError("a reply is neither a result nor an error")
