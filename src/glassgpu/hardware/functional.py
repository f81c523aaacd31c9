"""Functional mode: the same resident waves and the same instructions, taking turns with no clock."""

from glassgpu.hardware.core import blocks
from glassgpu.hardware.core.execute import execute
from glassgpu.hardware.core.registers import guarded_lanes
from glassgpu.hardware.core.state import Core, WaveState
from glassgpu.hardware.machine import Machine
from glassgpu.hardware.native import native

_TURN = 128  # instructions


@native
def _take_turns(machine: Machine, core: Core) -> None:
    for slot in range(machine.wave_slots):
        wave = core.waves[slot]
        remaining = _TURN
        while remaining and wave.state == WaveState.RUNNING:
            execute(wave, guarded_lanes(wave, wave.instruction))
            core.now += 1
            remaining -= 1


@native
def run_round(machine: Machine) -> bool:
    """Fills the free slots and gives each wave a turn. Returns false if none could run.

    The pseudo-clock counts instructions as if every scheduler issued at its peak, so it never runs ahead of real time.
    """
    launch, distributor, longest = machine.launch, machine.distributor, 0
    for slot in range(launch.block_slots):
        core = machine.cores[slot % machine.core_count]
        block = core.blocks[slot // machine.core_count]
        if not block.live_waves and distributor.next_block < launch.block_count:
            blocks.start(core, block, distributor.next_block, machine.now)
            distributor.next_block += 1
    for number in range(machine.core_count):
        core = machine.cores[number]
        if core.live_waves and not machine.fault.kind:
            before = core.now
            _take_turns(machine, core)
            longest = max(longest, core.now - before)
    machine.now += longest // (machine.scheduler_count * machine.dispatch_width)
    return longest > 0
