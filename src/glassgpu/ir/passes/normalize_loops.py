"""Gives each loop one latch, and a preheader that leads nowhere else."""

from glassgpu.ir.flow import Flow
from glassgpu.ir.operations import OPERATIONS
from glassgpu.ir.program import Block, Function, Instruction, Phi, Value


def normalize_loops(function: Function) -> None:
    flow = Flow(function)
    for loop in flow.loops:
        entries = [block for block in flow.predecessors[loop.header] if block not in loop.latches]
        if len(loop.latches) > 1:
            last = max(map(function.blocks.index, loop.latches))
            function.blocks.insert(last + 1, _gather(loop.latches, loop.header))
        if len(entries) > 1 or len(entries[0].successors) > 1:
            function.blocks.insert(function.blocks.index(loop.header), _gather(entries, loop.header))


def _gather(sources: list[Block], target: Block) -> Block:
    """A new block, through which these edges now go."""
    block = Block([], [Instruction(OPERATIONS["jump"], [], [], sources[0].terminator.location)], [target])
    for source in sources:
        source.redirect(target, block)
    for phi in target.phis:
        incoming = {source: phi.incoming.pop(source) for source in sources}
        if len(set(incoming.values())) == 1:
            phi.incoming[block] = incoming[sources[0]]
        else:
            block.phis.append(Phi(Value(phi.result.width), incoming))
            phi.incoming[block] = block.phis[-1].result
    return block
