"""Arithmetic on halves and bfloats, alone and in pairs. A lone one runs as the low half of a pair."""

from glassgpu.frontends.ptx.emitter import Emitter
from glassgpu.frontends.ptx.instructions.table import HALVES, handles
from glassgpu.frontends.ptx.syntax import Statement, Type
from glassgpu.ir.program import Operand

_BOTH = 0x0001_0001
_SIGNS = 0x8000 * _BOTH
_EXPONENTS = {"f16": 0x7C00 * _BOTH, "bf16": 0x7F80 * _BOTH}
ONES = {"f16": 0x3C00, "bf16": 0x3F80}


def element_of(t: Type) -> str:
    return t.name.removesuffix("x2")


def flush(ir: Emitter, word: Operand, t: Type) -> Operand:
    """Subnormals become zero. Any exponent but zero carries into the sign's place, and from there makes a mask."""
    exponents = _EXPONENTS[element_of(t)]
    carries = ir.emit("and.i32", ir.emit("add.i32", ir.emit("and.i32", word, exponents), exponents), _SIGNS)
    mask = ir.emit("sub.i32", carries, ir.emit("shr.u32", carries, 15))
    return ir.emit("and.i32", word, ir.emit("or.i32", mask, _SIGNS))


def limit(ir: Emitter, ptx: Statement, word: Operand, t: Type) -> Operand:
    """Applies .sat or .relu."""
    element = element_of(t)
    if ptx.take("sat"):
        return ir.emit(f"min.{element}x2", ir.emit(f"max.{element}x2", word, 0), ONES[element] * _BOTH)
    return ir.emit(f"max.{element}x2.nan", word, 0) if ptx.take("relu") else word


def to_singles(ir: Emitter, word: Operand, t: Type) -> list[Operand]:
    words = [word, ir.emit("shr.u32", word, 16)] if t.bits == 32 else [word]
    return [ir.emit(f"cvt.f32.{element_of(t)}", word) for word in words]


def _sources(ir: Emitter, ptx: Statement, t: Type, count: int, flushes: str) -> list[Operand]:
    return [flush(ir, word, t) if flushes else word for word in ir.sources(ptx, *[t] * count)]


@handles("add sub mul fma", HALVES)
def _arithmetic(ir: Emitter, ptx: Statement, t: Type) -> None:
    flushes, precise = ptx.take("ftz"), bool(ptx.take("rn")) and ptx.opcode != "fma"
    sources = _sources(ir, ptx, t, 3 if ptx.opcode == "fma" else 2, flushes)
    if ptx.opcode == "sub":
        sources[1] = ir.emit("xor.i32", sources[1], _SIGNS)
    word = ir.emit(f"{ptx.opcode.replace('sub', 'add')}.{element_of(t)}x2", *sources, precise=precise)
    ir.result(ptx, limit(ir, ptx, flush(ir, word, t) if flushes else word, t), t)


@handles("neg abs", HALVES)
def _change_sign(ir: Emitter, ptx: Statement, t: Type) -> None:
    (word,) = _sources(ir, ptx, t, 1, ptx.take("ftz"))
    ir.result(ptx, ir.emit("xor.i32", word, _SIGNS) if ptx.opcode == "neg" else ir.emit("and.i32", word, ~_SIGNS), t)


@handles("min max", HALVES)
def _extreme(ir: Emitter, ptx: Statement, t: Type) -> None:
    name = f"{ptx.opcode}.{element_of(t)}x2{ptx.suffix('NaN')}"
    a, b = _sources(ir, ptx, t, 2, ptx.take("ftz"))
    if not ptx.take("xorsign"):
        return ir.result(ptx, ir.emit(name, a, b), t)
    ptx.need("abs")
    magnitudes = ir.emit(name, ir.emit("and.i32", a, ~_SIGNS), ir.emit("and.i32", b, ~_SIGNS))
    ir.result(ptx, ir.emit("or.i32", magnitudes, ir.emit("and.i32", ir.emit("xor.i32", a, b), _SIGNS)), t)


@handles("ex2 tanh", HALVES)
def _function(ir: Emitter, ptx: Statement, t: Type) -> None:
    ptx.need("approx")
    name = f"{ptx.opcode}.f32{ptx.suffix('ftz') if element_of(t) == 'bf16' else ''}"
    singles = to_singles(ir, ir.sources(ptx, t)[0], t)
    answers = [ir.emit(f"cvt.{element_of(t)}.f32", ir.emit(name, single)) for single in singles]
    ir.result(ptx, ir.to_words(answers, 16)[0], t)
