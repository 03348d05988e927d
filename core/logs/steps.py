"""Next steps that Enginesmith can take itself."""

import dataclasses
from enum import Enum

from core.settings import MAX_WORKSPACE_MIB, Precision, Settings

_SMALL_WORKSPACE_MIB = 256


class Step(str, Enum):
    """Each value is the text of its button."""

    REPAIR = "Switch the repair on"
    SHAPES = "Choose shapes…"
    PLUGIN = "Add a plugin…"
    MORE_WORKSPACE = "Raise the workspace"
    LESS_WORKSPACE = "Lower the workspace"
    FULL_PRECISION = "Use FP32"

    def applied_to(self, settings: Settings, code: str = "") -> Settings | None:
        """The settings after it, which are the same if it has nothing to change. None if the user has to choose."""
        replace, workspace = dataclasses.replace, settings.workspace_mib
        match self:
            case Step.REPAIR:
                return replace(settings, repair=True, skip=tuple(other for other in settings.skip if other != code))
            case Step.MORE_WORKSPACE:  # left alone, it is already as large as free memory allows
                return replace(settings, workspace_mib=workspace and min(workspace * 4, MAX_WORKSPACE_MIB))
            case Step.LESS_WORKSPACE:
                return replace(settings, workspace_mib=max(workspace // 2, 1) if workspace else _SMALL_WORKSPACE_MIB)
            case Step.FULL_PRECISION:
                return replace(settings, precision=Precision.FP32, dla_core=None)
        return None
