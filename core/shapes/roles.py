"""Guesses what each dynamic dimension means, and which sizes are usual for it."""

import re
from collections.abc import Mapping, Sequence
from enum import Enum

from core.model.tensors import Dim, TensorSpec
from core.model.usage import InputUse

CHANNEL_COUNTS = (1, 3, 4)


class Role(Enum):
    BATCH = "batch"
    CHANNELS = "channels"
    DEPTH = "depth"
    HEIGHT = "height"
    WIDTH = "width"
    LENGTH = "length"


_SQUARES = (224, 256, 320, 384, 512, 640, 416, 299, 300, 192, 160, 128, 112, 96, 64, 48, 32, 28, 16, 8, 4)
_STRIPS = ((48, 320), (32, 320))  # lines of text
_LENGTHS = (128, 64, 77, 32, 16, 8, 4, 2, 1, 256, 512, 1024, 3000, 16000)


def dimension_roles(dims: Sequence[Dim], is_integer: bool) -> tuple[Role, ...]:
    rank = len(dims)
    space = (Role.DEPTH, Role.HEIGHT, Role.WIDTH)
    channels_last = rank > 2 and dims[-1] in CHANNEL_COUNTS and dims[1 if rank > 3 else 0] not in CHANNEL_COUNTS
    if rank in (4, 5):
        inner = (*space[5 - rank :], Role.CHANNELS) if channels_last else (Role.CHANNELS, *space[5 - rank :])
        return (Role.BATCH, *inner)
    if rank == 3 and not is_integer and dims[0] == 3:
        return (Role.CHANNELS, *space[1:])
    if rank == 3 and dims[-1] == 3 and not any(isinstance(dim, int) or _is_batch_name(dim) for dim in dims[:2]):
        return (*space[1:], Role.CHANNELS)
    return tuple(
        Role.BATCH if _is_batch_name(dim) or (axis == 0 and not _is_length_name(dim)) else Role.LENGTH
        for axis, dim in enumerate(dims)
    )


def usual_sizes(
    uses: Sequence[InputUse], outputs: Sequence[TensorSpec], metadata: Mapping[str, str], batches: Sequence[int]
) -> list[dict[Role, int]]:
    """Sizes to try for every role, the likeliest first."""
    # Detectors and segmenters, whose outputs have a layout of their own, take larger pictures than classifiers.
    is_dense = any(len(output.dims or ()) > 2 for output in outputs)
    sides = [(side, side) for side in _SQUARES]
    pictures = [*_stated_picture_size(metadata), *[(640, 640)] * is_dense, sides[0], *_STRIPS, *sides[1:]]
    channels = next((use.first_kernel[1] for use in uses if use.first_kernel), 3)
    base = {Role.BATCH: 1, Role.CHANNELS: channels, Role.LENGTH: _LENGTHS[0]}
    if any(len(use.spec.dims or ()) == 5 for use in uses):
        pictures = [(side, side) for side in (64, 96, 112, 128, 224, 32, 16, 8)]
    sizes = [base | {Role.HEIGHT: height, Role.WIDTH: width, Role.DEPTH: min(height, 16)} for height, width in pictures]
    sizes += [sizes[0] | {Role.LENGTH: length} for length in _LENGTHS[1:]]
    return sizes + [sizes[0] | {Role.BATCH: batch} for batch in (*batches, 2, 4, 8, 16, 32)]


def wider_sizes(role: Role, opt: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Candidates for the smallest size and for the largest, the boldest first."""
    if role is Role.BATCH:
        return (1,), (max(opt, 4),)
    if role is Role.LENGTH:
        return (1, max(opt // 8, 1)), (opt * 4, opt * 2) if opt <= 512 else (opt * 2,)
    if role is Role.CHANNELS:
        return (), ()
    half = opt // 64 * 32 or opt  # strides need multiples of 32
    return (half,), (max(opt, min(2 * opt, 640)),)


def _stated_picture_size(metadata: Mapping[str, str]) -> list[tuple[int, int]]:
    for key in ("imgsz", "image_size", "img_size", "input_size", "input_shape"):
        numbers = [int(number) for number in re.findall(r"[0-9]+", metadata.get(key, "")[:100])]
        sides = [number for number in numbers if 8 <= number <= 8192]
        if sides:
            return [(sides[-2:][0], sides[-1])]
    return []


def _is_batch_name(dim: Dim) -> bool:
    return isinstance(dim, str) and "batch" in dim.lower()


def _is_length_name(dim: Dim) -> bool:
    return isinstance(dim, str) and bool(re.search(r"seq|len|time|frame|token|point|node|edge|sample", dim, re.I))
