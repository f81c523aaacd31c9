"""Facts about a function's control-flow graph: order, dominators and loops."""

import heapq
from dataclasses import dataclass, field
from functools import cached_property

from glassgpu.ir.program import Block, Function


@dataclass(eq=False)
class Loop:
    header: Block
    latches: list[Block]
    blocks: set[Block] = field(default_factory=set)


class Flow:
    """A snapshot, covering the blocks that the entry can reach. Make a new one after changing any edge."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.order = _reverse_postorder(function.blocks[0])
        self.index = {block: place for place, block in enumerate(self.order)}
        self.predecessors: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block in self.order:
            for successor in block.successors:
                self.predecessors[successor].append(block)

    @cached_property
    def dominator(self) -> dict[Block, Block]:
        """Immediate dominators, by the method of Cooper, Harvey and Kennedy. The entry is its own."""
        dominator = {self.order[0]: self.order[0]}
        changed = True
        while changed:
            changed = False
            for block in self.order[1:]:
                common, *others = (source for source in self.predecessors[block] if source in dominator)
                for other in others:
                    while common is not other:
                        if self.index[common] > self.index[other]:
                            common = dominator[common]
                        else:
                            other = dominator[other]
                changed |= dominator.get(block) is not common
                dominator[block] = common
        return dominator

    def dominates(self, upper: Block, lower: Block) -> bool:
        while self.index[lower] > self.index[upper]:
            lower = self.dominator[lower]
        return lower is upper

    def back_edges(self) -> list[tuple[Block, Block]]:
        return [(a, b) for a in self.order for b in a.successors if self.index[b] <= self.index[a]]

    @cached_property
    def loops(self) -> list[Loop]:
        """The natural loops, outer before inner."""
        loops: dict[Block, Loop] = {}
        for latch, header in self.back_edges():
            if self.dominates(header, latch):
                loop = loops.setdefault(header, Loop(header, [], {header}))
                loop.latches.append(latch)
                waiting = [latch]
                while waiting:
                    if (block := waiting.pop()) not in loop.blocks:
                        loop.blocks.add(block)
                        waiting += self.predecessors[block]
        return sorted(loops.values(), key=lambda loop: self.index[loop.header])

    @cached_property
    def loops_around(self) -> dict[Block, list[Loop]]:
        """For each block, outermost first."""
        around: dict[Block, list[Loop]] = {block: [] for block in self.order}
        for loop in self.loops:
            for block in loop.blocks:
                around[block].append(loop)
        return around

    def source_order(self) -> list[Block]:
        """Forward edges go forward and each loop is one run. Otherwise blocks keep the function's own order."""
        written = {block: place for place, block in enumerate(self.function.blocks)}
        unplaced = {b: sum(self.index[p] < self.index[b] for p in self.predecessors[b]) for b in self.order}
        ready, order = [(0, 0)], []
        while ready:
            block = self.function.blocks[heapq.heappop(ready)[1]]
            order.append(block)
            for successor in block.successors:
                unplaced[successor] -= self.index[successor] > self.index[block]
                if unplaced[successor] == 0 and self.index[successor] > self.index[block]:
                    # A block ranks by the loops already entered, so a loop is finished before its exits are placed.
                    depth = sum(loop.header is not successor for loop in self.loops_around[successor])
                    heapq.heappush(ready, (-depth, written[successor]))
        return order


def _reverse_postorder(entry: Block) -> list[Block]:
    seen, finished = {entry}, []
    stack = [(entry, iter(entry.successors))]
    while stack:
        successors = stack[-1][1]
        following = next((successor for successor in successors if successor not in seen), None)
        if following is None:
            finished.append(stack.pop()[0])
        else:
            seen.add(following)
            stack.append((following, iter(following.successors)))
    return finished[::-1]
