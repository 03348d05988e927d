"""The user's own OpenSSH, as a child process with the agent at its far end."""

import contextlib
import functools
import hashlib
import io
import os
import re
import shlex
import shutil
import threading
import zipfile
from collections.abc import Callable
from pathlib import Path

from core.errors import ConnectionLost, MissingRequirement
from core.folders import ROOT
from core.remote import loader
from core.remote.hosts import CONFIG_VARIABLE, check_host
from core.runner.process import ChildDied, Process
from core.runner.protocol import GREETING, HEARTBEAT

SILENCE_SECONDS = 30  # after which each end gives the other up
_BEATS = 6

# Nothing here touches keys, known hosts or host-key checking. A prompt would have nobody to answer it.
_OPTIONS = (
    "BatchMode=yes",
    "ConnectTimeout=20",
    "ControlMaster=no",
    "ClearAllForwardings=yes",
    "ForwardAgent=no",
    "ForwardX11=no",
    "RemoteCommand=none",
    f"ServerAliveCountMax={_BEATS - 1}",
)
# What ssh or the board says, the cause, and the next step.
_TROUBLES = (
    (
        r"IDENTIFICATION HAS CHANGED|host key for .* has changed",
        "The host key of {host} has changed.",
        "If you flashed the board again, run ssh {host} and follow its advice. Otherwise do not trust it.",
    ),
    (
        r"Host key verification failed",
        "The host key of {host} is not known yet.",
        "Run ssh {host} once in a terminal, and check its fingerprint.",
    ),
    (
        r"Permission denied \(|Too many authentication failures",
        "{host} accepts none of your SSH keys.",
        "Run ssh-copy-id {host}, or ssh-add if your key has a passphrase.",
    ),
    (r"python3.*not found|not found: python3", "{host} has no python3.", "Run sudo apt install python3 there."),
    (r"Nothing can be written", "The runner cannot be stored on {host}.", "Free some space in its home folder."),
    (r"", "{host} cannot be reached over SSH.", "Check that it is switched on and that ssh {host} works."),
)


class Connection(Process):
    def __init__(self, host: str, on_output: Callable[[str], None]) -> None:
        self._host = host
        self._closing = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        super().__init__(_command(host), on_output, own_group=True)

    def explain(self, death: ChildDied) -> ConnectionLost:
        if self._greeted:
            return ConnectionLost(
                f"The connection to {self._host} was lost.",
                "Check its power supply and the network, then try again. The board ends the job by itself.",
                death.last_output[-2:],
            )
        said = "\n".join(death.last_output)
        cause, next_step = next(trouble[1:] for trouble in _TROUBLES if re.search(trouble[0], said, re.IGNORECASE))
        return ConnectionLost(cause.format(host=self._host), next_step.format(host=self._host), death.last_output[-3:])

    def close(self) -> None:
        """Gives the agent a moment to tidy up. It does so anyway once the connection is gone."""
        self._closing.set()
        if self._heart.is_alive():
            self._await_exit(2)
            self.kill()
            self._heart.join()
        super().close()

    def _await_greeting(self) -> None:
        if self._greeted:
            return
        self._write(_loader_source())
        while not (line := self._read_line()).endswith(GREETING):
            if line.endswith(loader.WANTED):
                self._write(_bundle())
        self._greeted = True
        self._heart.start()

    def _write(self, data: bytes) -> None:
        self._stdin.write(data)
        self._stdin.flush()

    def _beat(self) -> None:
        with contextlib.suppress(OSError):
            while not self._closing.wait(SILENCE_SECONDS / _BEATS):
                self._channel.send(HEARTBEAT)
            self._stdin.close()


def _command(host: str) -> list[str]:
    check_host(host)
    if not shutil.which("ssh"):
        raise MissingRequirement("Remote boards need OpenSSH.", "Run sudo apt install openssh-client.")
    config = ["-F", os.environ[CONFIG_VARIABLE]] if os.environ.get(CONFIG_VARIABLE) else []
    options = [f"-o{option}" for option in (*_OPTIONS, f"ServerAliveInterval={max(SILENCE_SECONDS // _BEATS, 1)}")]
    load = f"import sys; exec(sys.stdin.buffer.read({len(_loader_source())}))"
    given = (hashlib.sha256(_bundle()).hexdigest(), len(_bundle()), SILENCE_SECONDS)
    remote = shlex.join(["exec", "python3", "-I", "-c", load, *map(str, given)])
    return ["ssh", "-T", *config, *options, "--", host, remote]


@functools.cache
def _loader_source() -> bytes:
    return Path(loader.__file__).read_bytes()


@functools.cache
def _bundle() -> bytes:
    """The runner, and the launcher's steps for building PyCUDA. The same sources always give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for pattern in ("core/__init__.py", "core/runner/*.py", "launcher/*.py"):
            for path in sorted(ROOT.glob(pattern)):
                archive.writestr(zipfile.ZipInfo(str(path.relative_to(ROOT))), path.read_bytes(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
