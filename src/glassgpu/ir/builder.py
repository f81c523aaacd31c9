"""Writes IR, checking operand counts and widths as it goes."""

import struct
from collections.abc import Sequence
from typing import Any

from glassgpu.ir.operations import OPERATIONS, Width, width_of
from glassgpu.ir.program import Block, Constant, Function, Instruction, Location, Operand, Value, Variable

Source = Operand | int | float
TRUE, FALSE, ZERO = Constant(Width.PREDICATE, 1), Constant(Width.PREDICATE, 0), Constant(Width.WORD, 0)
MOVES = {Width.PREDICATE: "mov.pred", Width.WORD: "mov.i32", Width.DOUBLE: "mov.i64"}
SELECTS = {Width.PREDICATE: "sel.pred", Width.WORD: "sel.i32", Width.DOUBLE: "sel.i64"}


def constant(type_name: str, number: float) -> Constant:
    """A number as an f32 or f64, or else as raw bits."""
    width = width_of(type_name)
    if type_name in ("f32", "f64"):
        return Constant(width, int.from_bytes(struct.pack("<f" if width == 32 else "<d", number), "little"))
    return Constant(width, int(number) % (1 << width))


def _operand(type_name: str, source: Source, name: str) -> Operand:
    operand = source if isinstance(source, Value | Constant) else constant(type_name, source)
    if operand.width != width_of(type_name):
        raise TypeError(f"{name} takes {type_name}, not a value of {operand.width:d} bits")
    return operand


class Builder:
    """Appends to `block`, and marks each instruction with `location`."""

    def __init__(self, function: Function, block: Block | None = None) -> None:
        self.function = function
        self.block = block or self.new_block()
        self.location: Location | None = None

    def new_block(self) -> Block:
        """Blocks are laid out in the order of `function.blocks`, as far as the control flow allows."""
        self.function.blocks.append(Block())
        return self.function.blocks[-1]

    def emit_all(self, name: str, *sources: Source, **attributes: Any) -> list[Value]:
        """Python numbers take the type that the operation expects."""
        operation = OPERATIONS[name]
        operands = [_operand(t, source, name) for t, source in zip(operation.sources, sources, strict=True)]
        results = [Value(width_of(t)) for t in operation.results]
        self.block.instructions.append(Instruction(operation, list(results), operands, self.location, **attributes))
        return results

    def emit(self, name: str, *sources: Source, **attributes: Any) -> Value:
        """For operations with one result."""
        (result,) = self.emit_all(name, *sources, **attributes)
        return result

    def assign(self, variable: Variable, source: Source) -> None:
        self.emit(MOVES[variable.width], source)
        self.block.instructions[-1].results = [variable]

    def select(self, condition: Operand, if_true: Operand, if_false: Operand) -> Value:
        return self.emit(SELECTS[if_true.width], if_true, if_false, condition)

    def call(self, callee: str | Operand, arguments: Sequence[Operand], result_count: int) -> list[Value]:
        """Calls a function by name, or by the word in its `Function.pointer`."""
        if isinstance(callee, str):
            self.emit_all("call", symbol=callee)
        else:
            self.emit_all("call.indirect", callee)
        call = self.block.instructions[-1]
        call.sources += [_operand("i32", argument, "call") for argument in arguments]
        call.results = [Value(Width.WORD) for _ in range(result_count)]
        return list(call.results)

    def jump(self, target: Block) -> None:
        self.emit_all("jump")
        self.block.successors = [target]

    def branch(self, condition: Operand, if_true: Block, if_false: Block) -> None:
        if if_true is if_false:
            return self.jump(if_true)
        self.emit_all("branch", condition)
        self.block.successors = [if_true, if_false]

    def ret(self, values: Sequence[Operand] = ()) -> None:
        self.emit_all("ret")
        self.block.terminator.sources = [_operand("i32", value, "ret") for value in values]

    def exit(self) -> None:
        self.emit_all("exit")
