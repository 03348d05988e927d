"""Runs a task in a process of its own, for the window.

That keeps large models and native crashes out of the window's process, and lets Cancel stop anything at once.
"""

import gc
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any

from core.child import Child, ChildDied
from core.errors import Cancelled, Failure, as_failure
from core.events import Emit, Event, LogLine, Severity
from core.runner.janitor import temporary_files_in_scratch
from core.runner.protocol import connect_to_parent, serve

_GRACE_SECONDS = 0.5


class Job:
    """`task` names a function as "module:function", so that the caller need not import it.

    The function is called with `arguments` and then `emit`.
    """

    def __init__(self, task: str, *arguments: Any) -> None:
        self._request = {"task": task, "arguments": pickle.dumps(arguments)}
        self._lock = threading.Lock()
        self._child: Child | None = None
        self._killer: threading.Timer | None = None
        self._cancelled = False

    def run(self, emit: Emit) -> Any:
        """Blocks until the task ends. Returns its result or raises a Failure."""
        with self._lock:
            if self._cancelled:
                raise Cancelled("Cancelled.")
            child = self._child = Child(
                sys.executable, __name__, lambda text: emit(LogLine(Severity.VERBOSE, text)), own_group=True
            )
        try:
            outcome = pickle.loads(child.call("run", self._request, lambda sent: emit(pickle.loads(sent["event"]))))
        except ChildDied as death:
            outcome = _explain(death)
        except pickle.UnpicklingError as error:  # a Cancel can cut a message short
            outcome = as_failure(error)
        finally:
            with self._lock:
                self._child = None
                if self._killer:
                    self._killer.cancel()
            child.close()
        if isinstance(outcome, Failure):
            raise Cancelled("Cancelled.") if self._cancelled else outcome  # an interrupt can surface as any error
        return outcome

    def cancel(self) -> None:
        """Safe from any thread. The task gets a moment to tidy up before it is killed."""
        with self._lock:
            was_cancelled, self._cancelled = self._cancelled, True  # before the child can be seen to die
            if self._child and not was_cancelled:
                self._child.terminate()
                self._killer = threading.Timer(_GRACE_SECONDS, self._child.kill)
                self._killer.start()


def run_task(task: Callable[..., Any], *arguments: Any, emit: Emit) -> Any:
    """Runs a task in this process. Whatever goes wrong comes out as a Failure, with the traceback in the log."""
    gc.set_threshold(100_000)  # a graph is a great many small objects, and nearly all of them stay
    try:
        with temporary_files_in_scratch():
            return task(*arguments, emit)
    except Failure:
        raise
    except (Exception, KeyboardInterrupt) as error:
        if isinstance(error, Exception):
            emit(LogLine(Severity.VERBOSE, traceback.format_exc()))
        raise as_failure(error) from error


def _explain(death: ChildDied) -> Failure:
    if death.signal == signal.SIGKILL:
        return Failure(
            "The system stopped the job, which usually means that memory ran out.",
            "Close other programs or add swap, then try again.",
        )
    return Failure(f"The job crashed ({death}).", "Please report it with the log.", death.last_output)


def _serve() -> None:
    from pkgutil import resolve_name

    channel = connect_to_parent()
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    def emit(event: Event) -> None:
        channel.send({"event": pickle.dumps(event)})

    def run(task: str, arguments: bytes) -> bytes:
        try:
            outcome = run_task(lambda *given: resolve_name(task)(*given), *pickle.loads(arguments), emit=emit)
        except Failure as failure:
            outcome = failure
        return pickle.dumps(outcome)

    serve(channel, {"run": run})


if __name__ == "__main__":
    _serve()
