"""The parent's side of a child process that speaks the runner protocol."""

import collections
import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable
from typing import IO, Any, cast

from core.folders import ROOT
from core.runner.protocol import GREETING, SCRATCH_VARIABLE, Channel, Message, ProtocolError, RequestError

# Replaces the working directory on sys.path, where a user's own tensorrt.py or numpy.py might lie.
_BOOTSTRAP = "import runpy, sys; sys.path[0] = sys.argv[1]; runpy.run_module(sys.argv[2], run_name='__main__')"


class ChildDied(Exception):
    def __init__(self, status: int, last_output: list[str], timed_out: bool) -> None:
        self.signal = signal.Signals(-status) if -status in set(signal.Signals) else None
        self.last_output = last_output
        self.timed_out = timed_out
        super().__init__(self.signal.name if self.signal else f"exit status {status}")


class Child:
    """Runs `module` under `python`, with a temporary folder that goes when the child does.

    With `own_group`, everything that the child starts is stopped with it.
    """

    def __init__(self, python: str, module: str, on_output: Callable[[str], None], own_group: bool = False) -> None:
        self._scratch = tempfile.mkdtemp(prefix="enginesmith-")
        self._own_group = own_group
        self._greeted = False
        self._timed_out = False
        self._last_output: collections.deque[str] = collections.deque(maxlen=8)
        try:
            self._process = subprocess.Popen(
                [python, "-c", _BOOTSTRAP, str(ROOT), module],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=os.environ | {"TMPDIR": self._scratch, SCRATCH_VARIABLE: self._scratch},
                start_new_session=own_group,
            )
        except OSError:
            os.rmdir(self._scratch)
            raise
        self._stdin, self._stdout, self._stderr = (
            cast(IO[bytes], pipe) for pipe in (self._process.stdin, self._process.stdout, self._process.stderr)
        )
        self._channel = Channel(self._stdout, self._stdin)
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
        timeout: float | None = None,
    ) -> Any:
        """The child's answer. Raises RequestError if the command failed and ChildDied if the child did."""
        watchdog = threading.Timer(timeout, self._time_out) if timeout else None
        try:
            if watchdog:
                watchdog.daemon = True
                watchdog.start()
            self._channel.send({"command": command, "arguments": arguments})
            self._await_greeting()
            while "event" in (message := self._channel.receive()):
                on_event(message)
        except (EOFError, BrokenPipeError, ProtocolError) as error:
            raise self._obituary() from error
        finally:
            if watchdog:
                watchdog.cancel()
        if "error" in message:
            raise RequestError(*message["error"])
        return message["result"]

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
        self._process.wait()
        self._relay.join(timeout=2)
        for pipe in (self._stdin, self._stdout):
            with contextlib.suppress(OSError):
                pipe.close()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _await_greeting(self) -> None:
        while not self._greeted:
            line = self._stdout.readline()
            if not line:
                raise EOFError
            self._greeted = line.endswith(GREETING)

    def _time_out(self) -> None:
        self._timed_out = True
        self.kill()

    def _obituary(self) -> ChildDied:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=5)
        self.kill()
        self._relay.join(timeout=2)
        return ChildDied(self._process.wait(), list(self._last_output), self._timed_out)

    def _relay_output(self, on_output: Callable[[str], None]) -> None:
        with self._stderr:
            for raw in self._stderr:
                if line := raw.decode(errors="replace").rstrip():
                    self._last_output.append(line)
                    on_output(line)
