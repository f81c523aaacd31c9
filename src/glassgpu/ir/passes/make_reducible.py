"""Gives every loop one way in. Runs before `to_ssa`.

A cycle with several entries gets a new header: each edge into an entry records its choice and goes there instead.
"""

from glassgpu.ir.builder import Builder
from glassgpu.ir.flow import Flow
from glassgpu.ir.operations import Width
from glassgpu.ir.program import Block, Function, Operand, Variable


def make_reducible(function: Function) -> None:
    while True:
        flow = Flow(function)
        function.blocks = [block for block in function.blocks if block in flow.index]
        if all(flow.dominates(header, latch) for latch, header in flow.back_edges()):
            return
        _demote_values(function)  # a definition may no longer dominate its uses
        _add_header(function, flow, _find_entries(flow))


def _demote_values(function: Function) -> None:
    variables: dict[Operand, Variable] = {}
    for instruction in function.instructions():
        variables |= {r: Variable(r.width) for r in instruction.results if not isinstance(r, Variable)}
        instruction.results = [variables.get(result, result) for result in instruction.results]
    function.substitute(variables)


def _reach(start: Block, region: set[Block], edges: dict[Block, list[Block]]) -> set[Block]:
    reached, waiting = set(), list(edges[start])
    while waiting:
        if (block := waiting.pop()) in region and block not in reached:
            reached.add(block)
            waiting += edges[block]
    return reached


def _find_entries(flow: Flow) -> list[Block]:
    """Of the outermost cycle that has several. Sets each well-formed header aside, to see the cycles within."""
    successors = {block: block.successors for block in flow.order}
    region = set(flow.order)
    for block in flow.order:
        cycle = _reach(block, region, successors) & _reach(block, region, flow.predecessors)
        entries = [b for b in flow.order if b in cycle and not cycle.issuperset(flow.predecessors[b])]
        if len(entries) > 1:
            return entries
        region.remove(block)
    raise AssertionError("an irreducible graph has a cycle with several entries")


def _add_header(function: Function, flow: Flow, entries: list[Block]) -> None:
    choice = Variable(Width.WORD)
    builder = Builder(function)
    header, builder.location = builder.block, entries[0].instructions[0].location
    for number, entry in enumerate(entries[:-1]):
        otherwise = entries[-1] if entry is entries[-2] else builder.new_block()
        builder.branch(builder.emit("setp.eq.u32", choice, number), entry, otherwise)
        builder.block = otherwise
    for number, entry in enumerate(entries):
        for source in flow.predecessors[entry]:
            builder.block = builder.new_block()
            builder.assign(choice, number)
            builder.jump(header)
            source.redirect(entry, builder.block)
