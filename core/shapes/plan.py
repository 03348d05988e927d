"""Chooses a range of shapes for every input: the user's where given, otherwise a guess that the model runs at."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence

from core.errors import Refused, UsageError
from core.model.tensors import Dim, format_dims
from core.model.usage import InputUse
from core.shapes.ranges import MAX_ELEMENTS, InputRange, Range, ShapeRequest, check_range, fixed, tied_dimensions
from core.shapes.roles import Role, dimension_roles, wider_sizes
from core.units import some_of

# Runs the model on inputs of the optimal shapes. Returns why that failed, or "".
Trial = Callable[[tuple[InputRange, ...]], str]

# A dimension's name, which ties it across inputs, or else its input and axis.
_Key = str | tuple[str, int]
_Sizes = dict[_Key, int]


def plan_shapes(
    uses: Sequence[InputUse],
    candidates: list[dict[Role, int]],
    requests: Sequence[ShapeRequest],
    trial: Trial | None,
) -> tuple[InputRange, ...]:
    """`trial` is None when nothing can run the model."""
    for spec in (use.spec for use in uses):
        if math.prod(dim for dim in spec.dims or () if isinstance(dim, int)) > MAX_ELEMENTS:
            raise Refused(
                f"The input {spec.name} is {spec.shape_text}, and a tensor holds at most {MAX_ELEMENTS:,} values.",
                "Export the model at a smaller size.",
            )
    given = _checked_requests(uses, requests)
    planner = _Planner([_with_rank(use, given) for use in uses], given, trial)
    return planner.plan(candidates)


class _Planner:
    def __init__(self, uses: list[InputUse], given: dict[str, Range], trial: Trial | None) -> None:
        self._uses = uses
        self._trial = trial
        self._results: dict[tuple[InputRange, ...], str] = {}
        self._roles: dict[_Key, Role] = {}
        self._corners: tuple[_Sizes, _Sizes, _Sizes] = ({}, {}, {})
        self._given: set[_Key] = set()
        for use in uses:
            for axis, key, role in _free_axes(use):
                self._roles.setdefault(key, role)
                if use.spec.name in given:
                    self._given.add(key)
                    for corner, shape in zip(self._corners, given[use.spec.name], strict=True):
                        corner[key] = shape[axis]
        self._guessed = [key for key in self._roles if key not in self._given]

    def plan(self, candidates: list[dict[Role, int]]) -> tuple[InputRange, ...]:
        if self._roles:
            self._choose_optimum(candidates)
            for index in (0, 2):
                self._choose_extreme(index)
        return self._ranges(*self._corners)

    def _choose_optimum(self, candidates: list[dict[Role, int]]) -> None:
        optimum = self._corners[1]
        attempts = [
            self._like_given(1, {key: sizes[self._roles[key]] for key in self._guessed}) for sizes in candidates
        ]
        attempts += [{key: sizes[self._roles[key]] for key in self._guessed} for sizes in candidates]
        for guess in attempts:
            if not self._problem(optimum | guess):
                optimum.update(guess)
                return
        raise self._does_not_run(optimum | attempts[0])

    def _choose_extreme(self, index: int) -> None:
        """Starts from the optimum, and moves each dimension outwards for as long as the model still runs."""
        corner, optimum = self._corners[index], self._corners[1]
        at_optimum = {key: optimum[key] for key in self._guessed}
        alike = {
            key: (min if index == 0 else max)(size, optimum[key])
            for key, size in self._like_given(index, at_optimum).items()
        }
        start = next((sizes for sizes in (alike, at_optimum) if not self._problem(corner | sizes)), None)
        if start is None:
            raise self._does_not_run(corner | alike)
        corner.update(start)
        given_roles = {self._roles[key] for key in self._given}
        for role in Role:
            keys = [key for key in self._guessed if self._roles[key] is role and role not in given_roles]
            # Dimensions of one role usually have to move together, as token ids and their mask do.
            if keys and not self._widen(index, keys) and 1 < len(keys) <= 4:
                for key in keys:
                    self._widen(index, [key])

    def _widen(self, index: int, keys: list[_Key]) -> bool:
        corner, optimum = self._corners[index], self._corners[1]
        options = [wider_sizes(self._roles[key], optimum[key])[index // 2] for key in keys]
        for sizes in zip(*options, strict=False):
            wider = dict(zip(keys, sizes, strict=True))
            if not self._problem(corner | wider):
                corner.update(wider)
                return True
        return False

    def _like_given(self, index: int, guess: _Sizes) -> _Sizes:
        """A size that the user gave is the best guess for other dimensions of its role."""
        by_role = {role: self._corners[index][key] for key, role in self._roles.items() if key in self._given}
        return {key: by_role.get(self._roles[key], size) for key, size in guess.items()}

    def _problem(self, sizes: _Sizes) -> str:
        ranges = self._ranges(sizes, sizes, sizes)
        if ranges not in self._results:
            self._results[ranges] = self._trial(ranges) if self._trial else ""
        return self._results[ranges]

    def _ranges(self, *corners: _Sizes) -> tuple[InputRange, ...]:
        ranges = []
        for use in self._uses:
            keys = {axis: key for axis, key, _ in _free_axes(use)}
            dims = _adjustable_dims(use)
            sizes = Range(
                *(
                    tuple(corner[keys[axis]] if axis in keys else int(dim or 0) for axis, dim in enumerate(dims))
                    for corner in corners
                )
            )
            guess = self._describe_guess(use, list(keys.values()))
            if use.sets_shapes:
                ranges.append(InputRange(use.spec.name, fixed(use.spec.static_shape or ()), sizes, guess))
            else:
                ranges.append(InputRange(use.spec.name, sizes, None, guess))
        return tuple(ranges)

    def _describe_guess(self, use: InputUse, keys: list[_Key]) -> str:
        roles = list(dict.fromkeys(self._roles[key].value for key in keys if key not in self._given))
        if not roles:
            return ""
        what = (
            "these values"
            if use.sets_shapes
            else "the " + " and ".join(filter(None, [", ".join(roles[:-1]), roles[-1]]))
        )
        checked = "the model runs at this guess" if self._trial else "this guess could not be checked"
        return f"The model leaves {what} open; {checked}."

    def _does_not_run(self, sizes: _Sizes) -> Refused:
        shapes = self._ranges(sizes, sizes, sizes)
        tried = some_of([f"{item.name}={format_dims(item.adjustable.opt)}" for item in shapes])
        if self._guessed:
            cause = f"The model does not run at any usual shape, such as {tried}."
        else:
            cause = f"The model itself does not run at {tried}."
        next_step = "Give the shapes that it was made for, in the build settings or with --shape."
        return Refused(cause, next_step, [self._problem(sizes)])


def _adjustable_dims(use: InputUse) -> tuple[Dim, ...]:
    if use.sets_shapes:
        return (None,) * math.prod(use.spec.static_shape or ())
    return use.spec.dims or ()


def _free_axes(use: InputUse) -> Iterator[tuple[int, _Key, Role]]:
    dims = _adjustable_dims(use)
    roles = dimension_roles(dims, use.is_integer)
    if use.sets_shapes and len(dims) <= 2:
        roles = (Role.LENGTH,) * len(dims)
    for axis, (dim, role) in enumerate(zip(dims, roles, strict=True)):
        if not isinstance(dim, int):
            yield axis, dim or (use.spec.name, axis), role


def _checked_requests(uses: Sequence[InputUse], requests: Sequence[ShapeRequest]) -> dict[str, Range]:
    by_name = {use.spec.name: use for use in uses}
    given: dict[str, Range] = {}
    for request in requests:
        if request.name not in by_name:
            raise UsageError(
                f"The model has no input '{request.name}'.", f"Its inputs are: {some_of(list(by_name), 12)}."
            )
        if given.setdefault(request.name, request.range) != request.range:
            raise UsageError(f"Two different shapes are given for {request.name}.", "For a range, write MIN,OPT,MAX.")
        check_range(by_name[request.name].spec, request.range, by_name[request.name].sets_shapes)
    tied_dimensions(tuple(use.spec for use in uses if not use.sets_shapes), given)
    return given


def _with_rank(use: InputUse, given: dict[str, Range]) -> InputUse:
    """An input that declares no shape takes its rank from the user or from the first convolution."""
    spec = use.spec
    dims: tuple[Dim, ...]
    if spec.dims is not None:
        return use
    if spec.name in given:
        dims = (None,) * len(given[spec.name].opt)
    elif use.first_kernel:
        dims = (None, use.first_kernel[1], *[None] * (len(use.first_kernel) - 2))
    else:
        raise Refused(
            f"The input {spec.name} declares no shape, and the graph does not reveal one.",
            f"Give it in the build settings, or with --shape {spec.name}=1x3x224x224.",
        )
    return dataclasses.replace(use, spec=dataclasses.replace(spec, dims=dims))
