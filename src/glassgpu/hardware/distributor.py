"""The work distributor: hands the grid's blocks, in order, to cores as their slots come free."""

from glassgpu.hardware.machine import Machine
from glassgpu.hardware.memory import crossbar
from glassgpu.hardware.memory.requests import head_time, pop
from glassgpu.hardware.native import native
from glassgpu.hardware.program import NEVER


@native
def due(machine: Machine) -> int:
    distributor = machine.distributor
    if distributor.next_block == machine.launch.block_count:
        return NEVER
    return max(distributor.next_time, head_time(distributor.free_slots))


@native
def run(machine: Machine, until: int) -> None:
    distributor = machine.distributor
    now = due(machine)
    while now < until:
        message = pop(distributor.free_slots)
        message.line = distributor.next_block
        crossbar.depart(machine, message, now)
        distributor.next_block += 1
        distributor.next_time = now + distributor.interval
        now = due(machine)
