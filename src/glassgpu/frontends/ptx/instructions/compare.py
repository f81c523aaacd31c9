"""Comparisons and selections."""

from glassgpu.errors import CompileError
from glassgpu.frontends.ptx.emitter import Emitter
from glassgpu.frontends.ptx.instructions import half
from glassgpu.frontends.ptx.instructions.table import BITS, FLOATS, HALVES, INTEGERS, handles
from glassgpu.frontends.ptx.syntax import F32, PRED, TYPES, Group, Statement, Type
from glassgpu.ir.builder import constant
from glassgpu.ir.program import Operand

_ORDERED = ("eq", "ne", "lt", "le", "gt", "ge")
_UNSIGNED = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}
_FLOATING = (*_ORDERED, *(f"{name}u" for name in _ORDERED), "num", "nan")
_SCALARS = (*BITS, *INTEGERS, *FLOATS)
_ONES = {"f32": 0x3F80_0000, **half.ONES}


def _compare(ir: Emitter, ptx: Statement, t: Type) -> list[Operand]:
    """One answer, or two for a pair of halves."""
    first, second = ptx.expect(3, 4)[1:3]
    if t.name in FLOATS:
        name = f"setp.{ptx.need(*_FLOATING)}.{t.name}{ptx.suffix('ftz')}"
        return [ir.emit(name, ir.read(first, t), ir.read(second, t))]
    if t.name in HALVES:
        name, flushes = f"setp.{ptx.need(*_FLOATING)}.f32", ptx.take("ftz")
        words = [ir.read(first, t), ir.read(second, t)]
        a, b = (half.to_singles(ir, half.flush(ir, word, t) if flushes else word, t) for word in words)
        return [ir.emit(name, *pair) for pair in zip(a, b, strict=True)]
    relation = ptx.need(*_ORDERED, *([] if t.signed else _UNSIGNED))
    if relation in ("eq", "ne") and t.bits == 16:  # either extension will do, and loads more often give this one
        t = TYPES["u16"]
    name = f"setp.{_UNSIGNED.get(relation, relation)}.{t.whole}"
    return [ir.emit(name, ir.read_whole(first, t), ir.read_whole(second, t))]


def _combine(ir: Emitter, ptx: Statement, answers: list[Operand]) -> list[Operand]:
    logic = ptx.take("and", "or", "xor")
    last = ptx.expect(4 if logic else 3)[-1]
    return [ir.emit(f"{logic}.pred", answer, ir.read(last, PRED)) if logic else answer for answer in answers]


@handles("setp", (*_SCALARS, *HALVES))
def _set_predicate(ir: Emitter, ptx: Statement, t: Type) -> None:
    answers = _compare(ir, ptx, t)
    if len(answers) == 1 and isinstance(ptx.operands[0], Group):
        answers.append(ir.emit("not.pred", answers[0]))
    answers = _combine(ir, ptx, answers)
    ir.result_pair(ptx, answers[0], PRED, answers[-1])


@handles("set", (*_SCALARS, *HALVES))
def _set(ir: Emitter, ptx: Statement, t: Type) -> None:
    target = TYPES[ptx.need("u16", "s16", "u32", "s32", "f32", *HALVES)]
    answers = _combine(ir, ptx, _compare(ir, ptx, t))
    if target.name not in ("u32", "s32") and target.name.endswith("x2") != (len(answers) == 2):
        raise CompileError(f".{target.name} cannot hold the comparison of .{t.name}")
    true = _ONES.get(half.element_of(target), -1)
    words = [ir.emit("sel.i32", true, 0, answer) for answer in answers]
    ir.result(ptx, ir.to_words(words, 16)[0], target)


@handles("selp", _SCALARS)
def _select(ir: Emitter, ptx: Statement, t: Type) -> None:
    ir.result(ptx, ir.emit(f"sel.{t.raw}", *ir.sources(ptx, t, t, PRED)), t)


@handles("slct", ("s32", "f32"))
def _select_by_sign(ir: Emitter, ptx: Statement, t: Type) -> None:
    target = TYPES[ptx.need(*_SCALARS)]
    a, b, c = ir.sources(ptx, target, target, t)
    condition = ir.emit(f"setp.ge.{t.name}{ptx.suffix('ftz') if t is F32 else ''}", c, constant(t.name, 0))
    ir.result(ptx, ir.select(condition, a, b), target)
