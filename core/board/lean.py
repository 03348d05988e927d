"""One more try with leaner settings, after a build has run out of memory."""

import dataclasses
from collections.abc import Callable
from typing import TypeVar

from core.child import ChildDied
from core.engine.failures import ran_out_of_memory
from core.engine.toolchain import Toolchain
from core.errors import Refused
from core.events import Emit, Note
from core.runner.protocol import RequestError
from core.runner.workspace import SMALLEST
from core.settings import Settings

Built = TypeVar("Built")

_LEAN_LEVEL = 2  # higher ones compile kernels during the build


class LeanRetry:
    """For all the builds of one job: the first to run out of memory is tried again, and the rest stay lean."""

    def __init__(self, toolchain: Toolchain, emit: Emit) -> None:
        self._toolchain = toolchain
        self._emit = emit
        self._is_lean = False

    def run(self, build: Callable[[Settings], Built], settings: Settings) -> Built:
        lean = leaner(settings, self._toolchain)
        if not self._is_lean:
            try:
                return build(settings)
            except Refused as failure:
                if not (isinstance(cause := failure.__cause__, RequestError | ChildDied) and ran_out_of_memory(cause)):
                    raise
            self._is_lean = True
            changes = [f"a workspace of {lean.workspace_mib} MiB", *["no cuDNN"] * settings.cudnn]
            changes += [f"optimisation level {lean.optimization_level}"] * (lean.optimization_level is not None)
            text = f"Memory ran out, so the build was tried again with {', '.join(changes)}. The engine may be slower."
            self._emit(Note(text, important=True))
        return build(lean)


def leaner(settings: Settings, toolchain: Toolchain) -> Settings:
    """The workspace is below any that is chosen automatically."""
    level = _LEAN_LEVEL if settings.optimization_level is None else min(settings.optimization_level, _LEAN_LEVEL)
    smallest_mib = SMALLEST >> 20
    return dataclasses.replace(
        settings,
        workspace_mib=max(min(settings.workspace_mib or smallest_mib, smallest_mib) // 2, 1),
        optimization_level=level if toolchain.optimization_levels else None,
        cudnn=False,
    )
