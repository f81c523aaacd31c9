"""Single PTX instructions on edge values and random ones, against Python and NumPy."""

import itertools
import math
import operator
import random
from fractions import Fraction

import harness
import numpy as np
import pytest

LANES = 64
INTEGERS = ("u16", "s16", "u32", "s32", "u64", "s64")


def bits_of(t):
    return 32 if t.endswith("x2") else int(t.lstrip("bufs"))


def signed(value, bits):
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def as_type(value, t):
    return signed(value, bits_of(t)) if t[0] == "s" else value % (1 << bits_of(t))


def saturate(value, t):
    bits = bits_of(t)
    return min(max(value, -(1 << bits - 1) if t[0] == "s" else 0), (1 << bits - (t[0] == "s")) - 1)


def execute(code, types, columns):
    """`code` sets d from a, b, c and e. Narrow registers are cut from 64 bits, so have litter above their value."""
    result, *sources = (max(16, bits_of(t)) for t in types.split())
    lines = [f".reg .b{result} d;"]
    for place, bits in enumerate(sources):
        name = "abce"[place]
        lines.append(f".reg .b{bits} {name}; ld.u64 w, [at+{8 * place}]; cvt.u{bits}.u64 {name}, w;")
    text = f""".version 8.0 .target sm_86 .address_size 64
    .entry k(.param .u64 rows) {{
        .reg .b64 at, w; .reg .b32 i; .reg .pred p, q;
        ld.param.u64 at, [rows]; mov.u32 i, %tid.x; mad.wide.u32 at, i, {8 * len(sources)}, at;
        {" ".join(lines)} {code}; cvt.u64.u{result} w, d; st.u64 [at], w;
    }}"""
    rows = np.array([[int(value) % 2**64 for value in row] for row in zip(*columns, strict=True)], np.uint64)
    harness.run(harness.translate(text, "ptx"), rows, block=len(rows))
    return rows[:, 0].tolist()


def check(code, types, reference, counts=()):
    """Sources whose places are in `counts` get small values, as shifts and fields need."""
    generator = random.Random(code)
    result, *sources = types.split()
    columns = []
    for place, t in enumerate(sources):
        bits = bits_of(t)
        edges = [0, 1, -1, 1 << bits - 1, (1 << bits - 1) - 1]
        if place in counts:
            edges = [0, 1, 2, 3, 7, 15, 16, 17, 31, 32, 33, 63, 64, 65, 255, 257]
        share = 1 if place in counts else 0.4
        values = (generator.getrandbits(generator.choice((7, 15, bits, bits))) for _ in range(LANES))
        values = [generator.choice(edges) if generator.random() < share else value for value in values]
        columns.append([value % (1 << bits) + (generator.getrandbits(64) << bits) for value in values])
    for got, row in zip(execute(code, types, columns), zip(*columns, strict=True), strict=True):
        arguments = [as_type(value, t) for value, t in zip(row, sources, strict=True)]
        if (expected := reference(*arguments)) is not None:
            assert as_type(got, result) == as_type(int(expected), result), (code, arguments)


def quotient(a, b):
    return math.trunc(Fraction(a, b))


@pytest.mark.parametrize("t", INTEGERS)
def test_integer_arithmetic(t):
    bits = bits_of(t)
    for name, reference in {
        "add": operator.add,
        "sub": operator.sub,
        "mul.lo": operator.mul,
        "mul.hi": lambda a, b: a * b >> bits,
        "div": lambda a, b: quotient(a, b) if b else None,
        "rem": lambda a, b: a - b * quotient(a, b) if b else None,
        "min": min,
        "max": max,
    }.items():
        check(f"{name}.{t} d, a, b", f"{t} {t} {t}", reference)
    check(f"mad.hi.{t} d, a, b, c", f"{t} {t} {t} {t}", lambda a, b, c: (a * b >> bits) + c)
    check(f"sad.{t} d, a, b, c", f"{t} {t} {t} {t}", lambda a, b, c: abs(a - b) + c)
    check(f"shr.{t} d, a, b", f"{t} {t} u32", operator.rshift, counts=[1])
    check(f"shl.b{bits} d, a, b", f"{t} {t} u32", operator.lshift, counts=[1])
    check(f"cnot.b{bits} d, a", f"{t} {t}", operator.not_)
    check(f"slct.{t}.s32 d, a, b, c", f"{t} {t} {t} s32", lambda a, b, c: a if c >= 0 else b)
    for name in ("eq", "lt", "ge"):
        compare = getattr(operator, name)
        check(f"set.{name}.s32.{t} d, a, b", f"s32 {t} {t}", lambda a, b, compare=compare: -compare(a, b))
    if bits < 64:
        wide = f"{t[0]}{2 * bits}"
        check(f"mad.wide.{t} d, a, b, c", f"{wide} {t} {t} {wide}", lambda a, b, c: a * b + c)


@pytest.mark.parametrize("source", ["u8", "s8", *INTEGERS])
def test_conversions_between_integers(source):
    for target in ("u8", "s8", *INTEGERS):
        check(f"cvt.{target}.{source} d, a", f"s64 {source}", lambda a, t=target: as_type(a, t))
        check(f"cvt.sat.{target}.{source} d, a", f"{target} {source}", lambda a, t=target: saturate(a, t))


def field(a, start, length, t):
    start, length = start & 255, length & 255
    value = a >> start & (1 << length) - 1
    return signed(value, length) if t[0] == "s" and length else value


def insert(a, b, start, length):
    mask = (1 << (length & 255)) - 1 << (start & 255)
    return b & ~mask | a << (start & 255) & mask


@pytest.mark.parametrize("t", INTEGERS[2:])
def test_bit_fields(t):
    bits = bits_of(t)
    raw = f"b{bits}"
    check(f"bfe.{t} d, a, b, c", f"{t} {t} u32 u32", lambda *row: field(*row, t), counts=[1, 2])
    check(f"bfi.{raw} d, a, b, c, e", f"{t} {t} {t} u32 u32", insert, counts=[2, 3])
    check(f"bfind.{t} d, a", f"u32 {t}", lambda a: max(a, ~a).bit_length() - 1)
    check(f"bfind.shiftamt.{t} d, a", f"u32 {t}", lambda a: bits - max(a, ~a).bit_length() if max(a, ~a) else -1)
    check(f"clz.{raw} d, a", f"u32 {raw}", lambda a: bits - a.bit_length())
    check(f"popc.{raw} d, a", f"u32 {raw}", int.bit_count)
    check(f"brev.{raw} d, a", f"{raw} {raw}", lambda a: int(f"{a:0{bits}b}"[::-1], 2))


def nth_one(mask, base, offset):
    places = range(base, 32) if offset > 0 else range(base, -1, -1) if offset else [base]
    return ([place for place in places if mask >> place & 1][max(abs(offset), 1) - 1 :] or [-1])[0]


def parts(word, t):
    return [as_type(word >> start, t) for start in range(0, 32, bits_of(t))]


def joined(values, bits):
    return sum(value % (1 << bits) << bits * place for place, value in enumerate(values))


def picked(a, b, places):
    return joined([(parts(a, "u8") + parts(b, "u8"))[place % 8] for place in places], 8)


def dot(a, b):
    return sum(x * y for x, y in zip(a, b, strict=True))


def bytewise(function, t):
    return lambda a, b, c: joined(map(function, parts(a, t), parts(b, t)), bits_of(t))


WORD_CASES = {
    "add.sat.s32 d, a, b": ("s32 s32", lambda a, b: saturate(a + b, "s32")),
    "sub.sat.s32 d, a, b": ("s32 s32", lambda a, b: saturate(a - b, "s32")),
    "mad.hi.sat.s32 d, a, b, c": ("s32 s32 s32", lambda a, b, c: saturate((a * b >> 32) + c, "s32")),
    "mul24.hi.s32 d, a, b": ("s32 s32", lambda a, b: signed(a, 24) * signed(b, 24) >> 16),
    "mad24.lo.u32 d, a, b, c": ("u32 u32 u32", lambda a, b, c: a % 2**24 * (b % 2**24) + c),
    "dp4a.u32.s32 d, a, b, c": ("u32 u32 u32", lambda a, b, c: dot(parts(a, "u8"), parts(b, "s8")) + c),
    "dp2a.hi.s32.u32 d, a, b, c": ("u32 u32 u32", lambda a, b, c: dot(parts(a, "s16"), parts(b, "u8")[2:]) + c),
    "lop3.b32 d, a, b, c, (0xF0 & 0xCC) ^ 0xAA": ("u32 u32 u32", lambda a, b, c: a & b ^ c),
    "shf.l.wrap.b32 d, a, b, c": ("u32 u32 u32", lambda a, b, c: (b << 32 | a) << c % 32 >> 32),
    "shf.r.clamp.b32 d, a, b, c": ("u32 u32 u32", lambda a, b, c: (b << 32 | a) >> min(c, 32)),
    "bmsk.wrap.b32 d, a, b": ("u32 u32", lambda a, b: (1 << b % 32) - 1 << a % 32),
    "bmsk.clamp.b32 d, a, b": ("u32 u32", lambda a, b: (1 << min(b, 32)) - 1 << min(a, 32)),
    "szext.wrap.s32 d, a, b": ("s32 u32", lambda a, b: field(a, 0, b % 32, "s32")),
    "szext.clamp.u32 d, a, b": ("u32 u32", lambda a, b: field(a, 0, min(b, 32), "u32")),
    "prmt.b32.f4e d, a, b, c": ("u32 u32 u32", lambda a, b, c: picked(a, b, [c % 4 + k for k in range(4)])),
    "prmt.b32.b4e d, a, b, c": ("u32 u32 u32", lambda a, b, c: picked(a, b, [c % 4 - k for k in range(4)])),
    "prmt.b32.ecl d, a, b, c": ("u32 u32 u32", lambda a, b, c: picked(a, b, [max(c % 4, k) for k in range(4)])),
    "prmt.b32.ecr d, a, b, c": ("u32 u32 u32", lambda a, b, c: picked(a, b, [min(c % 4, k) for k in range(4)])),
    "and.b32 b, b, 31; rem.s32 c, c, 9; sub.s32 c, c, 4; fns.b32 d, a, b, c": (
        "u32 u32 s32",
        lambda a, b, c: nth_one(a, b % 32, c - 9 * quotient(c, 9) - 4),
    ),
    "setp.lt.s32 q, c, 0; setp.lo.xor.u32 p|q, a, b, !q; selp.b32 d, 1, 0, p; @q add.s32 d, d, 2": (
        "u32 u32 s32",
        lambda a, b, c: 1 if (a < b) != (c >= 0) else 2,
    ),
    "cvt.pack.sat.s16.s32 d, a, b": ("s32 s32", lambda a, b: joined([saturate(b, "s16"), saturate(a, "s16")], 16)),
    "vadd.s32.u32.s32.sat d, a, b.h1": ("u32 s32", lambda a, b: saturate(a + (b >> 16), "s32")),
    "vabsdiff.u32.s32.s32.add d, a.b1, b, c": ("s32 s32 u32", lambda a, b, c: abs(signed(a >> 8, 8) - b) + c),
    "vsub.u32.u32.u32.sat d.b1, a, b, c": ("u32 u32 u32", lambda a, b, c: insert(saturate(a - b, "u8"), c, 8, 8)),
    "vset.s32.u32.lt.max d, a, b, c": ("s32 u32 u32", lambda a, b, c: max(a < b, c)),
    "vshl.u32.u32.u32.sat.clamp d, a, b": ("u32 u32", lambda a, b: saturate(a << min(b, 32), "u32")),
    "vmad.s32.s32.u32.sat.shr7 d, -a.h0, b, c": (
        "s32 u32 s32",
        lambda a, b, c: saturate(c - signed(a, 16) * b >> 7, "s32"),
    ),
    "vadd4.s32.s32.s32.sat d, a, b, c": ("u32 u32 u32", bytewise(lambda x, y: saturate(x + y, "s8"), "s8")),
    "vavrg2.s32.s32.s32 d, a, b, c": ("u32 u32 u32", bytewise(lambda x, y: x + y + (x + y >= 0) >> 1, "s16")),
    "vabsdiff4.u32.u32.u32.add d, a, b, c": (
        "u32 u32 u32",
        lambda a, b, c: c + sum(abs(x - y) for x, y in zip(parts(a, "u8"), parts(b, "u8"), strict=True)),
    ),
}


@pytest.mark.parametrize("code", WORD_CASES)
def test_word_instructions(code):
    sources, reference = WORD_CASES[code]
    check(code, f"u32 {sources}", reference)


@pytest.mark.parametrize("t", ["u32", "u64"])
def test_carries(t):
    bits, types = bits_of(t), f"{t} {t} {t} {t} {t}"
    check(f"add.cc.{t} d, a, b; addc.{t} d, c, e", types, lambda a, b, c, e: c + e + (a + b >> bits))
    check(f"sub.cc.{t} d, a, b; subc.{t} d, c, e", types, lambda a, b, c, e: c - e - (a < b))
    check(
        f"mad.lo.cc.{t} d, a, b, c; madc.hi.cc.{t} d, a, b, e; addc.{t} d, 0, 0",
        types,
        lambda a, b, c, e: a * b + c + (e << bits) >> 2 * bits,
    )


def test_a_guarded_write_forgets_that_a_register_was_extended():
    code = "setp.lt.s32 p, c, 0; @p and.b16 a, b, 255; cvt.u32.u16 d, a"
    check(code, "u32 u16 u16 s32", lambda a, b, c: b & 255 if c < 0 else a)


def floats(dtype, seed):
    limits, generator = np.finfo(dtype), np.random.default_rng(seed)
    edges = [0, -0.0, 1, -1, 0.5, 2.5, -1.5, 300.7, np.inf, -np.inf, np.nan, limits.max, limits.tiny, -limits.tiny / 4]
    ordinary = generator.normal(size=LANES - len(edges)) * 4.0 ** generator.integers(-6, 6, LANES - len(edges))
    return generator.permutation(np.array([*edges, *ordinary], dtype))


def on_floats(code, types, result, *columns):
    raw = [column.view(f"u{column.itemsize}").tolist() for column in columns]
    return np.array(execute(code, types, raw), f"u{np.dtype(result).itemsize}").view(result)


def rounded(exact, dtype, mode):
    """The neighbour of a fraction that a rounding mode chooses."""
    near = dtype(float(exact))
    around = [np.nextafter(near, dtype(-np.inf)), near, np.nextafter(near, dtype(np.inf))]
    below = max(value for value in around if Fraction(float(value)) <= exact)
    above = min(value for value in around if Fraction(float(value)) >= exact)
    return below if mode == "rm" or (mode == "rz" and exact > 0) else above


@pytest.mark.parametrize(("t", "mode"), list(itertools.product(["f32", "f64"], ["rz", "rm", "rp"])))
def test_directed_rounding(t, mode):
    dtype = np.dtype(f"float{t[1:]}").type
    a, b, c = np.random.default_rng(1).normal(size=(3, 32)).astype(dtype)
    for code, exact in {
        f"sub.{mode}.{t} d, a, b": lambda a, b, c: a - b,
        f"fma.{mode}.{t} d, a, b, c": lambda a, b, c: a * b + c,
        f"div.{mode}.{t} d, a, b": lambda a, b, c: a / b,
        f"rcp.{mode}.{t} d, a": lambda a, b, c: 1 / a,
    }.items():
        expected = [
            rounded(exact(*(Fraction(float(x)) for x in row)), dtype, mode) for row in zip(a, b, c, strict=True)
        ]
        assert on_floats(code, f"{t} {t} {t} {t}", dtype, a, b, c).tolist() == expected, code
    whole = np.random.default_rng(2).integers(-(2**62), 2**62, 32)
    expected = [rounded(Fraction(int(value)), dtype, mode) for value in whole]
    assert on_floats(f"cvt.{mode}.{t}.s64 d, a", f"{t} s64", dtype, whole).tolist() == expected


def flushed(x):
    return np.where(abs(x) < np.finfo(x.dtype).tiny, x * 0, x)


def unit_range(x):
    return np.nan_to_num(np.clip(x, 0, 1))


@pytest.mark.parametrize("t", ["f16", "f16x2", "f32", "f64"])
@np.errstate(all="ignore")
def test_float_arithmetic(t):
    dtype = np.dtype(f"float{t[1:3]}")
    a, b = floats(dtype, 1), floats(dtype, 2)
    cases = {"add": a + b, "sub": a - b, "mul": a * b, "min": np.fmin(a, b), "neg": -a, "abs": abs(a)}
    if t != "f64":
        cases |= {"mul.ftz": flushed(flushed(a) * flushed(b)), "add.sat": unit_range(a + b), "abs.ftz": flushed(abs(a))}
        cases |= {"max.NaN": np.maximum(a, b)}
        cases["min.xorsign.abs"] = np.fmin(abs(a), abs(b)) * np.where(np.signbit(a) ^ np.signbit(b), -1, 1)
    if t in ("f32", "f64"):
        cases |= {"copysign": np.copysign(b, a), "div.rn": a / b, "sqrt.rn": np.sqrt(a)}
    raw = f"u{bits_of(t) // 8}"
    for name, expected in cases.items():
        code = f"{name}.{t} d, a" + ", b" * (name[:3] not in ("neg", "abs", "sqr"))
        got = on_floats(code, f"{t} {t} {t}", raw, a.view(raw), b.view(raw)).view(dtype)
        np.testing.assert_array_equal(got, expected, code)


@pytest.mark.parametrize("t", ["f16", "f32", "f64"])
@np.errstate(all="ignore")
def test_float_conversions_and_tests(t):
    dtype = np.dtype(f"float{t[1:]}")
    a, b = floats(dtype, 3), floats(dtype, 4)
    for mode, whole in {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}.items():
        np.testing.assert_array_equal(on_floats(f"cvt.{mode}.{t}.{t} d, a", f"{t} {t}", dtype, a), whole(a))
        for target in ("s8", "u16", "s32", "u64"):
            numbers = a[np.isfinite(a)]
            got = on_floats(f"cvt.{mode}.{target}.{t} d, a", f"s64 {t}", "u8", numbers).tolist()
            assert got == [saturate(int(value), target) % 2**64 for value in whole(numbers)]
    for other in {"f16", "f32", "f64"} - {t}:
        code, result = f"cvt{'.rn' * (other < t)}.{other}.{t} d, a", f"float{other[1:]}"
        np.testing.assert_array_equal(on_floats(code, f"{other} {t}", result, a), a.astype(result))
    np.testing.assert_array_equal(on_floats(f"cvt.sat.{t}.{t} d, a", f"{t} {t}", dtype, a), unit_range(a))
    tests = {"setp.ltu": ~(a >= b), "setp.ne": (a < b) | (a > b), "setp.nan": np.isnan(a) | np.isnan(b)}
    if t != "f16":
        subnormal = (a != 0) & (flushed(a) == 0)
        tests |= {"testp.finite": np.isfinite(a), "testp.subnormal": subnormal}
        tests |= {"testp.normal": np.isfinite(a) & ~subnormal, "testp.notanumber": np.isnan(a)}
    for name, expected in tests.items():
        code = f"{name}.{t} p, a{', b' * name.startswith('setp')}; selp.u32 d, 1, 0, p"
        np.testing.assert_array_equal(on_floats(code, f"u32 {t} {t}", "u4", a, b), expected, code)


def test_an_integer_is_rounded_once_on_its_way_to_a_bfloat():
    just_above_a_tie = 2**62 + 2**54 + 1
    assert execute("cvt.rn.bf16.u64 d, a", "bf16 u64", [[just_above_a_tie]]) == [(127 + 62 << 7) + 1]


def test_approximate_division_scales_extreme_divisors():
    a, b = np.float32([1e-40, 3e38, 1]), np.float32([2e-40, 1.5e38, 3])
    np.testing.assert_allclose(on_floats("div.full.f32 d, a, b", "f32 f32 f32", "f4", a, b), a / b, rtol=3e-7)
