"""Operators, conversions and GLSL.std.450, against NumPy."""

import numpy as np
import pytest
from frontends.shader_tools import TYPE_NAMES, evaluate, operations, run_glsl

COUNT = 32
HALF_AND_SINGLE = (np.float16, np.float32)
FLOATS = (*HALF_AND_SINGLE, np.float64)
INTEGERS = (np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64)


def uniform(dtype, low, high, *shape, seed=0):
    return np.random.default_rng(seed).uniform(low, high, (COUNT, *shape)).astype(dtype)


def any_integers(dtype, seed):
    limits = np.iinfo(dtype)
    values = np.random.default_rng(seed).integers(limits.min, limits.max, COUNT, dtype, endpoint=True)
    values[seed : seed + 4] = limits.min, limits.max, 0, 1
    return values


def check(expression, function, *operands, ulps, scale=0):
    """Within some units in the last place of the result, or of `scale` where the formula cancels."""
    dtype = operands[0].dtype
    expected = function(*(operand.astype(np.float64) for operand in operands))
    result = evaluate(expression, expected.astype(dtype), *operands)
    error = float(np.finfo(dtype).eps) * ulps
    floor = float(np.finfo(dtype).smallest_subnormal)
    np.testing.assert_allclose(result.astype(np.float64), expected, rtol=error, atol=error * scale + floor)


ELEMENTARY = {  # the function, the range of x, and the error allowed
    "radians(x)": (np.radians, -360, 360, 2),
    "degrees(x)": (np.degrees, -7, 7, 2),
    "sin(x)": (np.sin, -4, 4, 2),
    "cos(x)": (np.cos, -4, 4, 2),
    "tan(x)": (np.tan, -1.5, 1.5, 5),
    "asin(x)": (np.arcsin, -1, 1, 4),
    "acos(x)": (np.arccos, -1, 1, 4),
    "atan(x)": (np.arctan, -9, 9, 3),
    "sinh(x)": (np.sinh, -5, 5, 16),
    "cosh(x)": (np.cosh, -5, 5, 8),
    "tanh(x)": (np.tanh, -60, 60, 16),
    "asinh(x)": (np.arcsinh, -9, 9, 16),
    "acosh(x)": (np.arccosh, 1, 50, 8),
    "atanh(x)": (np.arctanh, -0.99, 0.99, 16),
    "exp(x)": (np.exp, -8, 8, 8),
    "log(x)": (np.log, 0.01, 99, 3),
    "exp2(x)": (np.exp2, -9, 9, 2),
    "log2(x)": (np.log2, 0.01, 99, 2),
}


@pytest.mark.parametrize("dtype", HALF_AND_SINGLE)
@pytest.mark.parametrize("expression", ELEMENTARY)
def test_elementary_functions(expression, dtype):
    function, low, high, ulps = ELEMENTARY[expression]
    special = np.clip([low, high, 0, 1e-4, -0.03, 0.12, -0.13, 0.5], low, high)
    check(expression, function, np.append(uniform(dtype, low, high), special.astype(dtype)), ulps=ulps)


def test_elementary_functions_do_not_overflow_early():
    large = np.array([3e38, 1e20], np.float32)
    check("asinh(-x)", lambda x: np.arcsinh(-x), large, ulps=3)
    check("acosh(x)", np.arccosh, large, ulps=3)
    check("atan(x)", np.arctan, large, ulps=3)
    check("sinh(x)", np.sinh, np.array([89, -89], np.float32), ulps=100)


@pytest.mark.parametrize("dtype", HALF_AND_SINGLE)
def test_power_and_angle(dtype):
    x, y = uniform(dtype, -3, 3), uniform(dtype, -3, 3, seed=1)
    check("pow(abs(x), y)", lambda x, y: abs(x) ** y, x, y, ulps=8)
    x[:4], y[:4] = (0, 0, 1, -1), (1, -1, 0, 0)
    check("atan(y, x)", lambda x, y: np.arctan2(y, x), x, y, ulps=4)


def smooth_step(x, y, z):
    t = np.clip((x - (y - 9)) / (z + 9 - (y - 9)), 0, 1)
    return t * t * (3 - 2 * t)


COMMON = {
    "x + y": lambda x, y, z: x + y,
    "-x - y": lambda x, y, z: -x - y,
    "x * y": lambda x, y, z: x * y,
    "x / y": lambda x, y, z: x / y,
    "mod(x, y)": lambda x, y, z: np.mod(x, y),
    "round(x)": lambda x, y, z: np.rint(x),
    "roundEven(x)": lambda x, y, z: np.rint(x),
    "trunc(x)": lambda x, y, z: np.trunc(x),
    "floor(x)": lambda x, y, z: np.floor(x),
    "ceil(x)": lambda x, y, z: np.ceil(x),
    "fract(x)": lambda x, y, z: x - np.floor(x),
    "abs(x)": lambda x, y, z: abs(x),
    "sign(x)": lambda x, y, z: np.sign(x),
    "sqrt(abs(x))": lambda x, y, z: np.sqrt(abs(x)),
    "inversesqrt(abs(y))": lambda x, y, z: abs(y) ** -0.5,
    "min(x, y)": lambda x, y, z: np.minimum(x, y),
    "max(x, y)": lambda x, y, z: np.maximum(x, y),
    "clamp(x, -abs(y), abs(z))": lambda x, y, z: np.clip(x, -abs(y), abs(z)),
    "mix(x, y, z)": lambda x, y, z: x * (1 - z) + y * z,
    "mix(x, y, lessThan(y, z))": lambda x, y, z: np.where(y < z, y, x),
    "step(x, y)": lambda x, y, z: (y >= x) * 1.0,
    "smoothstep(y - 9.0hf, z + 9.0hf, x)": smooth_step,
    "fma(x, y, z)": lambda x, y, z: x * y + z,
    "length(x)": lambda x, y, z: np.linalg.norm(x, axis=1),
    "length(x.y)": lambda x, y, z: abs(x[:, 1]),
    "distance(x, y)": lambda x, y, z: np.linalg.norm(x - y, axis=1),
    "dot(x, y)": lambda x, y, z: np.vecdot(x, y),
    "cross(x, y)": lambda x, y, z: np.cross(x, y),
    "normalize(y)": lambda x, y, z: y / np.linalg.norm(y, axis=1, keepdims=True),
    "faceforward(x, y, z)": lambda x, y, z: np.where(np.vecdot(y, z)[:, None] < 0, x, -x),
    "reflect(x, y)": lambda x, y, z: x - 2 * np.vecdot(x, y)[:, None] * y,
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("expression", COMMON)
def test_common_and_geometric_functions(expression, dtype):
    x, y, z = (uniform(dtype, -3, 3, 3, seed=seed) for seed in range(3))
    x[0] = 0, 0.5, -2.5
    check(expression, COMMON[expression], x, y, z, ulps=4, scale=4)


@pytest.mark.parametrize("dtype", FLOATS)
def test_refract(dtype):
    def refract(incident, normal, eta):
        cosine, eta = np.vecdot(incident, normal)[:, None], eta[:, None]
        k = 1 - eta**2 * (1 - cosine**2)
        assert (k < 0).any() and (k > 0).any()
        return np.where(k < 0, 0, eta * incident - (eta * cosine + np.sqrt(abs(k))) * normal)

    x, y, z = uniform(dtype, -1, 1, 3), uniform(dtype, -1, 1, 3, seed=1), uniform(dtype, 0.5, 1.5)
    check("refract(x, y, z)", refract, x, y, z, ulps=8, scale=1)


def test_mod_of_multiples_is_zero():
    y = np.arange(33, 65, dtype=np.float32)
    assert not evaluate("mod(x, y)", y, 3 * y, y).any()


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("size", (2, 3, 4))
def test_determinant_and_inverse(size, dtype):
    matrix = (uniform(dtype, -1, 1, size, size) + 3 * np.eye(size, dtype=dtype))[:4]
    check("determinant(x)", np.linalg.det, matrix, ulps=8)
    check("inverse(x)", np.linalg.inv, matrix, ulps=8, scale=1)


def test_matrix_products():
    x, y, v = (uniform(np.float32, -1, 1, *shape, seed=seed) for seed, shape in enumerate([(3, 2), (4, 3), (3,)]))
    check("x * y", lambda x, y: y @ x, x, y, ulps=4, scale=1)
    check("x * y", lambda x, v: np.einsum("ncr,nc->nr", x, v), x, v, ulps=4, scale=1)
    check("x * y", lambda v, y: np.einsum("nr,ncr->nc", v, y), v, y, ulps=4, scale=1)
    check("transpose(x) * 2.0", lambda x: 2 * x.transpose(0, 2, 1), x, ulps=0)
    check("outerProduct(x, y[0])", lambda v, x: x[:, 0, :, None] * v[:, None, :], v, x, ulps=1)


@pytest.mark.parametrize("dtype", FLOATS)
def test_taking_floats_apart(dtype):
    limits = np.finfo(dtype)
    x = np.array([0, 1, -2.75, 1000.5, limits.max, limits.tiny, -3 * limits.smallest_subnormal, 0.3], dtype)
    fraction, whole, significand, again = (np.zeros_like(x) for _ in range(4))
    exponent = np.zeros(len(x), np.int32)
    body = """fraction[i] = modf(x[i], whole[i]); significand[i] = frexp(x[i], exponent[i]);
              again[i] = ldexp(significand[i], exponent[i]);"""
    outputs = {"fraction": fraction, "whole": whole, "significand": significand, "exponent": exponent, "again": again}
    run_glsl(body, threads=len(x), x=x, **outputs)
    np.testing.assert_array_equal([fraction, whole, significand, exponent, again], [*np.modf(x), *np.frexp(x), x])


def test_ldexp_spans_the_whole_range():
    x, y = np.array([2.0**-149, 2.0**127, 1, 1], np.float32), np.array([276, -276, 2**31 - 1, -(2**31)], np.int32)
    assert evaluate("ldexp(x, y)", x, x, y).tolist() == [2.0**127, 2.0**-149, np.inf, 0]


@pytest.mark.parametrize(
    ("name", "dtype"), {"Snorm4x8": "i1", "Unorm4x8": "u1", "Snorm2x16": "i2", "Unorm2x16": "u2"}.items()
)
def test_normalized_packing(name, dtype):
    limits = np.iinfo(dtype)
    lowest, words = max(limits.min, -1), any_integers(np.uint32, 0)
    x = uniform(np.float32, -1.2, 1.2, 32 // limits.bits)
    packed = np.rint(np.clip(x, lowest, 1) * np.float32(limits.max)).astype(dtype).view(np.uint32).ravel()
    np.testing.assert_array_equal(evaluate(f"pack{name}(x)", words, x), packed)
    unpacked = np.maximum(words.view(dtype).reshape(x.shape) / limits.max, lowest)
    result = evaluate(f"unpack{name}(x)", x, words)
    np.testing.assert_allclose(result, unpacked, rtol=2e-7)
    assert (result[unpacked == 1] == 1).all()


def test_packing_halves_and_doubles():
    x, doubles = uniform(np.float32, -9, 9, 2), uniform(np.float64, -9, 9)
    words, pairs = x.astype(np.float16).view(np.uint32).ravel(), doubles.view(np.uint32).reshape(-1, 2)
    np.testing.assert_array_equal(evaluate("packHalf2x16(x)", words, x), words)
    np.testing.assert_array_equal(evaluate("unpackHalf2x16(x)", x, words), x.astype(np.float16))
    np.testing.assert_array_equal(evaluate("packDouble2x32(x)", doubles, pairs), doubles)
    np.testing.assert_array_equal(evaluate("unpackDouble2x32(x)", pairs, doubles), pairs)
    octets = words.view(np.uint8).reshape(-1, 4)
    np.testing.assert_array_equal(evaluate("unpack8(x)", octets, words), octets)
    np.testing.assert_array_equal(evaluate("pack32(x)", words, octets), words)


def wrapped(values, dtype):
    return np.array([int(value) % 2**64 for value in values], np.uint64).astype(dtype)


INTEGER_OPERATORS = {  # on unbounded integers; z is a fit amount to shift by
    "x + y": lambda x, y, z: x + y,
    "x - y": lambda x, y, z: x - y,
    "x * y": lambda x, y, z: x * y,
    "x / y": lambda x, y, z: abs(x) // abs(y) * (-1 if (x < 0) != (y < 0) else 1),
    "x % y": lambda x, y, z: x % y,
    "-x ^ ~y": lambda x, y, z: -x ^ ~y,
    "x & y | z": lambda x, y, z: x & y | z,
    "x << z": lambda x, y, z: x << z,
    "x >> z": lambda x, y, z: x >> z,
    "min(x, y)": lambda x, y, z: min(x, y),
    "max(x, y)": lambda x, y, z: max(x, y),
    "clamp(x, min(y, z), max(y, z))": lambda x, y, z: sorted((x, y, z))[1],
    "x < y ? x : z": lambda x, y, z: x if x < y else z,
}


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_operators(dtype):
    x, y, z = (
        any_integers(dtype, 0),
        any_integers(dtype, 5),
        (np.arange(COUNT) * 3 % np.iinfo(dtype).bits).astype(dtype),
    )
    y[y == 0] = 3
    operators = dict(INTEGER_OPERATORS)
    if np.iinfo(dtype).min:
        operators |= {"abs(x)": lambda x, y, z: abs(x), "sign(x)": lambda x, y, z: (x > 0) - (x < 0)}
    for expression, function in operators.items():
        expected = wrapped(map(function, x.tolist(), y.tolist(), z.tolist()), dtype)
        np.testing.assert_array_equal(evaluate(expression, x, x, y, z), expected, expression)


@pytest.mark.parametrize("dtype", (np.int32, np.uint32))
def test_bit_functions(dtype):
    x, y = any_integers(dtype, 0), any_integers(dtype, 5)
    sign = 16 * (dtype is np.int32)
    functions = {
        "bitCount(x)": lambda x, y: (x % 2**32).bit_count(),
        "findLSB(x)": lambda x, y: (x & -x).bit_length() - 1,
        "findMSB(x)": lambda x, y: max(x, ~x).bit_length() - 1,
        "bitfieldReverse(x)": lambda x, y: int(f"{x % 2**32:032b}"[::-1], 2),
        "bitfieldExtract(x, 7, 5)": lambda x, y: (x >> 7 & 31 ^ sign) - sign,
        "bitfieldInsert(x, y, 8, 4)": lambda x, y: x & ~0xF00 | y << 8 & 0xF00,
    }
    for expression, function in functions.items():
        expected = wrapped(map(function, x.tolist(), y.tolist()), dtype)
        np.testing.assert_array_equal(evaluate(expression, x, x, y), expected, expression)


def test_carries_and_wide_products():
    x, y, out = any_integers(np.uint32, 0), any_integers(np.uint32, 1), np.zeros((4, COUNT, 2), np.uint32)
    body = """a[i].x = uaddCarry(x[i], y[i], a[i].y); b[i].x = usubBorrow(x[i], y[i], b[i].y);
              umulExtended(x[i], y[i], c[i].y, c[i].x);
              ivec2 p; imulExtended(int(x[i]), int(y[i]), p.y, p.x); d[i] = p;"""
    results = {name: array.copy() for name, array in zip("abcd", out, strict=True)}
    run_glsl(body, threads=COUNT, x=x, y=y, **results)
    np.testing.assert_array_equal(results["a"].view(np.uint64).ravel(), x.astype(np.uint64) + y)
    np.testing.assert_array_equal(results["b"].T, [x - y, x < y])
    np.testing.assert_array_equal(results["c"].view(np.uint64).ravel(), x.astype(np.uint64) * y)
    np.testing.assert_array_equal(results["d"].view(np.int64).ravel(), x.view("i4").astype(np.int64) * y.view("i4"))


@pytest.mark.parametrize("source", TYPE_NAMES)
def test_conversions(source):
    is_float = source.startswith("float")
    x = uniform(source, -120, 120) if is_float else any_integers(source, 0)
    results = {f"to_{target}": np.zeros(COUNT, target) for target in TYPE_NAMES}
    operand = {target: "abs(x[i])" if is_float and target[0] == "u" else "x[i]" for target in TYPE_NAMES}
    body = "".join(f"to_{target}[i] = {name}({operand[target]});" for target, name in TYPE_NAMES.items())
    run_glsl(body, threads=COUNT, x=x, **results)
    for target in TYPE_NAMES:
        with np.errstate(over="ignore"):
            expected = (x if operand[target] == "x[i]" else abs(x)).astype(target)
        np.testing.assert_array_equal(results[f"to_{target}"], expected, target)


@pytest.mark.parametrize("dtype", FLOATS)
def test_comparisons_with_nan_and_infinity(dtype):
    x, y = (grid.ravel() for grid in np.meshgrid(*[np.array([-np.inf, -1, 0, 2, np.nan], dtype)] * 2))
    tests = {"x < y": x < y, "x <= y": x <= y, "x > y": x > y, "x >= y": x >= y, "x == y": x == y, "x != y": x != y}
    tests |= {"isnan(x)": np.isnan(x), "isinf(x) ^^ isinf(y)": np.isinf(x) ^ np.isinf(y)}
    expression = " | ".join(f"int({test}) << {place}" for place, test in enumerate(tests))
    expected = sum(truth.astype(np.int32) << place for place, truth in enumerate(tests.values()))
    np.testing.assert_array_equal(evaluate(expression, expected, x, y), expected)


def test_precise_is_not_fused():
    x = np.array([1 + 2.0**-12], np.float32)
    module = run_glsl("precise float y = x[0] * x[0] - 1.0; x[0] = y;", threads=1, x=x)
    assert x[0] == 2.0**-11
    assert "mul.f32" in operations(module)
    assert all(i.precise for i in module.functions["main"].instructions() if i.operation.name == "mul.f32")
