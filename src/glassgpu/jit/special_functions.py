"""The special-function unit's transcendentals, as series in doubles. Rounded to f32, they are within one ulp."""

import math
from collections.abc import Sequence

from glassgpu.jit.vectors import Vector, where

_EXPONENTIAL = [math.log(2) ** n / math.factorial(n) for n in range(10)]
_LOGARITHM = [2 / math.log(2) / (2 * n + 1) for n in range(6)]
_SINE = [(-1) ** n / math.factorial(2 * n + 1) for n in range(7)]
_SMALL_TANH = [1, -1 / 3, 2 / 15, -17 / 315]
_WHOLE = 1.5 * 2**52  # adding this leaves the nearest whole number in the low bits


def _series(x: Vector, coefficients: Sequence[float]) -> Vector:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total.apply("fmuladd", x, coefficient)
    return total


def exp2(x: Vector) -> Vector:
    x = x.at_most(200).at_least(-200)
    shifted = x + _WHOLE
    return _series(x - (shifted - _WHOLE), _EXPONENTIAL) * (shifted.view("u64") + 1023 << 52).view("f64")


def log2(x: Vector) -> Vector:
    exponent = ((x * math.sqrt(2)).view("u64") >> 52) - 1023
    fraction = (x.view("u64") - (exponent << 52)).view("f64")
    ratio = (fraction - 1) / (fraction + 1)
    value = exponent.to("s32").to("f64") + ratio * _series(ratio * ratio, _LOGARITHM)
    return where(x > 0, where(x == math.inf, x, value), where(x == 0, x.like(-math.inf), math.nan))


def _periodic(angle: Vector, quarter_turns: int) -> Vector:
    half_turns = (angle * (1 / math.pi) + quarter_turns / 2).apply("roundeven")
    reduced = (angle - (half_turns - quarter_turns / 2) * math.pi).at_most(math.pi / 2).at_least(-math.pi / 2)
    value = reduced * _series(reduced * reduced, _SINE)
    value = where((half_turns * 0.5).apply("floor") * 2 == half_turns, value, -value)
    return where(angle == 0, quarter_turns or angle, value)


def sine(angle: Vector) -> Vector:
    return _periodic(angle, 0)


def cosine(angle: Vector) -> Vector:
    return _periodic(angle, 1)


def tanh(x: Vector) -> Vector:
    power = exp2(x * (2 / math.log(2)))
    return where(abs(x) < 1 / 16, x * _series(x * x, _SMALL_TANH), (power - 1) / (power + 1))
