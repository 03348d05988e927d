"""Fourier transforms as matrices."""

import numpy as np

from core.repair.graph.declined import Declined

LONGEST = 8192


def fourier_basis(length: int, bins: int, inverse: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The real and imaginary parts, each [length, bins]."""
    if length > LONGEST:
        raise Declined(f"its length is over {LONGEST}")
    angles = 2 * np.pi * (np.outer(np.arange(length), np.arange(bins)) % length) / length
    return (np.cos(angles) / length, np.sin(angles) / length) if inverse else (np.cos(angles), -np.sin(angles))
