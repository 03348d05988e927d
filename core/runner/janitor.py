"""Tidies up after this process if it is killed, which it cannot do for itself."""

import contextlib
import shutil
import subprocess
import tempfile
from typing import IO, Iterator, Sequence, cast

# A process that is still dying may write one more file.
REMOVE = 'rm -rf -- "$@" || { sleep 1; rm -rf -- "$@"; }'

_RUN_LAST_LINE = 'while read -r line; do plan=$line; done; eval "$plan"'


class Janitor:
    """A shell that waits for our end of a pipe to close, and then carries out its latest plan.

    A plan is one line of shell that finds `paths` in "$@", so that no name is ever read as code.
    """

    def __init__(self, plan: str, paths: Sequence[str] = (), keep_open: Sequence[int] = ()) -> None:
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _RUN_LAST_LINE, "janitor", *paths],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=keep_open,
            start_new_session=True,
        )
        self._pipe = cast(IO[bytes], self._shell.stdin)
        self.plan(plan)

    def plan(self, line: str) -> None:
        with contextlib.suppress(BrokenPipeError, ValueError):  # it was killed, or dismissed
            self._pipe.write(line.encode() + b"\n")

    def close(self) -> None:
        """Dismisses it with nothing done."""
        self._shell.kill()
        self._shell.wait()
        self._pipe.close()


class Scratch:
    """A temporary folder that goes even if this process is killed."""

    def __init__(self) -> None:
        self.path = tempfile.mkdtemp(prefix="enginesmith-")
        self.janitor = Janitor(REMOVE, [self.path])

    def close(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self.janitor.close()


@contextlib.contextmanager
def temporary_files_in_scratch() -> Iterator[None]:
    with contextlib.closing(Scratch()) as scratch:
        previous, tempfile.tempdir = tempfile.tempdir, scratch.path
        try:
            yield
        finally:
            tempfile.tempdir = previous
