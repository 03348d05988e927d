"""Real SSH servers on loopback, each playing a board with a home of its own. Nothing here reads ~/.ssh."""

import contextlib
import getpass
import os
import shutil
import socket
import subprocess
import threading
from pathlib import Path

import pytest

from tests.processes import tagged, wait_until

SSHD = shutil.which("sshd") or shutil.which("/usr/sbin/sshd")


def make_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


class Board:
    def __init__(self, name, folder, user_key, environment):
        self.name, self.home, self.tmp = name, folder / name / "home", folder / name / "tmp"
        self.home.mkdir(parents=True)
        self.tmp.mkdir()
        self.cache = self.home / ".cache" / "enginesmith"
        self.key = make_key(folder / name / "key")
        (folder / name / "authorized").write_text(user_key)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._tag = f"BOARD={self.home}"
        variables = {"HOME": self.home, "TMPDIR": self.tmp, "BOARD": self.home, **environment}
        options = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": folder / name / "key",
            "AuthorizedKeysFile": folder / name / "authorized",
            "PidFile": "none",
            "StrictModes": "no",
            "PermitUserRC": "no",
            "PasswordAuthentication": "no",
            "SetEnv": " ".join(f'"{key}={value}"' for key, value in variables.items()),
        }
        (folder / name / "config").write_text("".join(f"{key} {value}\n" for key, value in options.items()))
        log = folder / name / "log"
        self._server = subprocess.Popen([SSHD, "-D", "-E", log, "-f", folder / name / "config"])
        wait_until(lambda: log.exists() and "Server listening" in log.read_text())

    def processes(self, word=""):
        """Everything that a login has started."""
        return tagged(self._tag, word)

    def is_tidy(self):
        return not self.processes() and not list(self.tmp.iterdir())

    def close(self):
        self._server.terminate()
        self._server.wait()


class Cable:
    """Carries connections to a board, until it is cut or goes dead."""

    def __init__(self, port):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port, self.sent, self.is_dead = self._listener.getsockname()[1], 0, False
        self._ends = []
        threading.Thread(target=self._accept, args=(port,), daemon=True).start()

    def cut(self):
        for end in (self._listener, *self._ends):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()

    def _accept(self, port):
        with contextlib.suppress(OSError):
            while True:
                near, far = self._listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                self._ends += [near, far]
                for ends in ((near, far, True), (far, near, False)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink, is_outward):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                self.sent += len(data) * is_outward
                if not self.is_dead:
                    sink.sendall(data)
            if not self.is_dead:
                sink.shutdown(socket.SHUT_WR)


class Lab:
    """The user's side: a key, known hosts and a configuration that names each board."""

    def __init__(self, folder):
        if not SSHD:
            pytest.skip("openssh-server is not installed")
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)  # sshd insists on it
        self.folder, self.config, self.known_hosts = folder, folder / "config", folder / "known_hosts"
        self._key = make_key(folder / "key")
        self._boards = []
        self.config.write_text(
            f"HostName 127.0.0.1\nUser {getpass.getuser()}\nIdentityFile {folder / 'key'}\nIdentitiesOnly yes\n"
            f"IdentityAgent none\nUserKnownHostsFile {self.known_hosts}\nGlobalKnownHostsFile none\n"
        )

    def add(self, name, **environment):
        board = Board(name, self.folder, self._key, environment)
        board.cable = Cable(board.port)
        self._boards.append(board)
        with self.config.open("a") as config, self.known_hosts.open("a") as known:
            config.write(f"Host {name}\n  Port {board.cable.port}\n")
            known.write(f"[127.0.0.1]:{board.cable.port} {board.key}")
        return board

    def close(self):
        for board in self._boards:
            board.cable.cut()
            board.close()
