"""Numbers that are not known yet, such as a batch size or a count of detections, and arithmetic on them.

Polynomials are enough to show that n + (100 - n) is 100, or that a Reshape's -1 is the batch size.
"""

import itertools
import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

_serial = itertools.count()


@dataclass(frozen=True, order=True)
class Symbol:
    low: float = field(compare=False)
    high: float = field(compare=False)
    source: tuple[str, int] | None = field(default=None, compare=False)  # the model input and axis that it measures
    serial: int = field(default_factory=_serial.__next__)


_Product = tuple[Symbol, ...]


@dataclass(frozen=True)
class Size:
    """Never a plain number: arithmetic returns one of those as soon as the symbols cancel."""

    terms: frozenset[tuple[_Product, float]]

    def __add__(self, other: Any) -> Any:
        total = _terms(self)
        for product, factor in _terms(other).items():
            total[product] = total.get(product, 0) + factor
        return _from_terms(total)

    def __mul__(self, other: Any) -> Any:
        total: dict[_Product, float] = {}
        for (left, a), (right, b) in itertools.product(_terms(self).items(), _terms(other).items()):
            product = tuple(sorted(left + right))
            total[product] = total.get(product, 0) + a * b
        return _from_terms(total)

    def __sub__(self, other: Any) -> Any:
        return self + other * -1

    def __rsub__(self, other: Any) -> Any:
        return self * -1 + other

    __radd__, __rmul__ = __add__, __mul__


Number = Any  # an int, a float or a Size


def unknown(low: float = -math.inf, high: float = math.inf, source: tuple[str, int] | None = None) -> Number:
    return low if low == high else _from_terms({(Symbol(low, high, source),): 1})


def is_known(number: Number) -> bool:
    return not isinstance(number, Size)


def symbols(number: Number) -> set[Symbol]:
    return {symbol for product in _terms(number) for symbol in product}


def is_whole(number: Number) -> bool:
    return all(float(factor).is_integer() for factor in _terms(number).values())


def bounds(number: Number) -> tuple[float, float]:
    low = high = 0.0
    for product, factor in _terms(number).items():
        ends = [float(factor)]
        for symbol in product:
            reach = [end * edge if end and edge else 0 for end in ends for edge in (symbol.low, symbol.high)]
            ends = [min(reach), max(reach)]
        low, high = low + min(ends), high + max(ends)
    return low, high


def exact_quotient(number: Number, divisor: Number) -> Number | None:
    """None unless the divisor is a single term that divides every term of the number."""
    if len(_terms(divisor)) != 1 or divisor == 0:
        return None
    ((removed, by),) = _terms(divisor).items()
    quotient = {}
    for product, factor in _terms(number).items():
        if Counter(removed) - Counter(product) or factor % by:
            return None
        quotient[tuple((Counter(product) - Counter(removed)).elements())] = factor // by
    return _from_terms(quotient)


def _terms(number: Number) -> dict[_Product, float]:
    return dict(number.terms) if isinstance(number, Size) else {(): number}


def _from_terms(terms: dict[_Product, float]) -> Number:
    kept = {product: factor for product, factor in terms.items() if factor}
    return Size(frozenset(kept.items())) if any(kept) else kept.get((), 0)
