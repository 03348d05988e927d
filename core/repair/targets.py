"""The TensorRT versions that a model can be repaired for."""

import functools
import json
import re
from collections.abc import Callable
from dataclasses import dataclass

from core.engine.toolchain import Toolchain
from core.errors import UsageError
from core.folders import RESOURCES

RTX = "rtx"
# TensorRT-RTX has TensorRT 11's parser, but neither its plugins nor outputs that are sized by the data.
_RTX_BASE, _RTX_OPSET = "11.0", 25
_RTX_LACKS = {"DeformConv", "NonMaxSuppression", "NonZero", "RoiAlign"}


@dataclass(frozen=True)
class Target:
    key: str  # what --target takes
    version: tuple[int, ...]
    max_opset: int
    max_ir_version: int | None
    operators: frozenset[str]
    jetpacks: tuple[str, ...] = ()

    @property
    def is_rtx(self) -> bool:
        return self.key == RTX

    @property
    def name(self) -> str:
        return "TensorRT-RTX" if self.is_rtx else f"TensorRT {self.key}"

    @property
    def full_name(self) -> str:
        return f"{self.name} (JetPack {', '.join(self.jetpacks)})" if self.jetpacks else self.name

    def before(self, version: str) -> bool:
        return self.version < _numbers(version)

    def lacks(self, operator: str) -> bool:
        return operator not in self.operators


@dataclass(frozen=True)
class Targets:
    """A set of targets, which may depend on the operator, and how the rule reference words it."""

    description: str
    includes: Callable[[Target, str], bool]


NONE = Targets("", lambda target, operator: False)
EVERY = Targets("every version", lambda target, operator: True)
LACKING = Targets("versions without the operator", Target.lacks)


def before(version: str) -> Targets:
    return Targets(f"versions before {version}", lambda target, operator: target.before(version))


@functools.cache
def all_targets() -> dict[str, Target]:
    """Oldest first, and TensorRT-RTX last."""
    targets: dict[str, Target] = {}
    operators: frozenset[str] = frozenset()
    for key, row in json.loads((RESOURCES / "operators.json").read_text()).items():
        operators |= set(row["adds"].split())
        targets[key] = Target(
            key, _numbers(key), row["max_opset"], row["max_ir_version"], operators, tuple(row["jetpack"])
        )
    base = targets[_RTX_BASE]
    return targets | {RTX: Target(RTX, base.version, _RTX_OPSET, None, base.operators - _RTX_LACKS)}


def find_target(text: str) -> Target:
    """From a TensorRT version, "rtx" or "jetpack-5.1". A version between two known ones counts as the older."""
    wanted = text.strip().lower()
    numbered = [target for target in all_targets().values() if not target.is_rtx]
    if wanted == RTX:
        return all_targets()[RTX]
    match = re.fullmatch(r"(jetpack[- ]?)?([0-9]{1,3}(\.[0-9]{1,3}){0,3})", wanted)
    if match and match[1]:
        release = _numbers(match[2])[:2]
        found = [t for t in numbered if any(_numbers(known)[: len(release)] == release for known in t.jetpacks)]
        if found:
            return found[0]
    elif match:
        version = (*_numbers(match[2]), 0)[:2]
        # 10.0 to 10.2 came out before the first 10.x in the table, but have its types rather than those of 8.6.
        found = [t for t in numbered if t.version <= max(version, (10, 3) if version[0] == 10 else version)]
        if found and version[0] <= numbered[-1].version[0] + 1:
            return found[-1]
    raise UsageError(
        f"'{text}' is not a known target.", f"Use one of {', '.join(all_targets())}, or one like jetpack-5.1."
    )


def target_of(toolchain: Toolchain) -> Target:
    return find_target(RTX if toolchain.is_rtx else ".".join(toolchain.tensorrt.split(".")[:2]))


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))
