"""Moves out of a loop the pure instructions that every iteration would repeat."""

from glassgpu.ir.flow import Flow
from glassgpu.ir.operations import Kind
from glassgpu.ir.passes.normalize_loops import normalize_loops
from glassgpu.ir.program import Function, Operand

_MOST = 24  # from one loop, since each holds a register for the whole of it


def hoist_invariants(function: Function) -> None:
    normalize_loops(function)
    flow = Flow(function)
    for loop in reversed(flow.loops):
        blocks = sorted(loop.blocks, key=flow.index.__getitem__)
        varying: set[Operand] = {phi.result for block in blocks for phi in block.phis}
        preheader, room = flow.dominator[loop.header], _MOST
        for block in blocks:
            always_runs, kept = flow.dominates(block, loop.latches[0]), []
            for instruction in block.instructions:
                is_free = instruction.operation.kind is Kind.LOAD or instruction.operation.unit is None
                if instruction.is_pure and varying.isdisjoint(instruction.sources) and always_runs and room:
                    preheader.instructions.insert(-1, instruction)
                    room -= not is_free
                else:
                    varying.update(instruction.results)
                    kept.append(instruction)
            block.instructions = kept
