"""A block's life on a core: its slot, the start of its waves, and their end."""

from glassgpu.hardware.core.state import BLOCK_BARRIERS, Block, Core, Policy, Wave, WaveState
from glassgpu.hardware.core.waiting import prepare
from glassgpu.hardware.machine import LOCAL_WINDOW, Machine
from glassgpu.hardware.memory import crossbar
from glassgpu.hardware.memory.requests import Message, push
from glassgpu.hardware.native import native
from glassgpu.hardware.native.primitives import bit
from glassgpu.hardware.program import TRUE_PREDICATE, Launch


@native
def divide_storage(machine: Machine, launch: Launch) -> None:
    """Gives each slot that the launch will use its registers and memories, and offers it to the distributor."""
    for slot in range(launch.block_slots):
        core, place = machine.cores[slot % machine.core_count], slot // machine.core_count
        block = core.blocks[place]
        block.waves = core.waves + place * launch.block_waves
        block.shared = launch.shared + slot * (launch.shared_bytes + 3 >> 2)
        block.message.kind = Message.BLOCK
        block.message.core = core
        block.message.block = block
        push(machine.distributor.free_slots, block.message)
        for number in range(launch.block_waves):
            wave, in_core, in_chip = (
                block.waves[number],
                place * launch.block_waves + number,
                slot * launch.block_waves + number,
            )
            wave.core = core
            wave.launch = launch
            wave.block = block
            wave.number = number
            wave.scheduler = core.schedulers[in_core % machine.scheduler_count]
            wave.position = in_core // machine.scheduler_count
            wave.registers = launch.registers + in_chip * launch.register_count * machine.stride
            wave.scoreboard = launch.scoreboards + in_chip * launch.scoreboard_size
            wave.local = launch.local + in_chip * (launch.local_bytes >> 2) * machine.stride
            wave.local_address = (LOCAL_WINDOW << 32) + in_chip * launch.local_bytes * machine.stride
            wave.paths = machine.paths + in_chip * launch.stack_depth
            wave.inside = launch.barriers + in_chip * launch.barrier_count


@native
def _rank_by_age(wave: Wave, goes_first: bool) -> None:
    """A new wave goes before all the others of its scheduler, or after them all."""
    slots, own = wave.scheduler.slots, 1 << wave.position
    for position in range(wave.scheduler.slot_count):
        slots[position].betters = slots[position].betters | own if goes_first else slots[position].betters & ~own
    slots[wave.position].betters = 0 if goes_first else ~own


@native
def start(core: Core, block: Block, number: int, now: int) -> None:
    machine = core.machine
    launch = machine.launch
    for axis in range(3):
        block.index[axis] = number % launch.grid[axis]
        number //= launch.grid[axis]
    for index in range(BLOCK_BARRIERS):
        block.barriers[index].arrived = block.barriers[index].votes = 0
    if not core.live_waves:
        core.active_since = now
    block.live_waves = launch.block_waves
    core.live_waves += launch.block_waves
    for index in range(launch.block_waves):
        wave = block.waves[index]
        threads = launch.block_threads - index * machine.width
        wave.alive = wave.active = machine.all_lanes if threads >= machine.width else bit(threads) - 1
        wave.predicates[TRUE_PREDICATE] = -1
        wave.pc = wave.path_count = wave.window = wave.kept_waiting = 0
        for barrier in range(launch.barrier_count):
            wave.inside[barrier] = 0
        wave.instruction = launch.program[0]
        wave.code_offset = wave.constant_address = -1
        wave.started_at = wave.charged_until = now
        _rank_by_age(wave, machine.policy == Policy.GREEDY_THEN_YOUNGEST)
        wave.state = WaveState.RUNNING
        if machine.is_timed:
            prepare(wave, now)


@native
def retire(wave: Wave) -> None:
    core, block = wave.core, wave.block
    wave.state = WaveState.EMPTY
    wave.scheduler.pool &= ~(1 << wave.position)
    core.machine.progress += 1
    core.wave_cycles += wave.charged_until - wave.started_at
    core.finished_at = max(core.finished_at, wave.charged_until)
    core.live_waves -= 1
    if not core.live_waves:
        core.active_cycles += core.finished_at - core.active_since
    block.live_waves -= 1
    if not block.live_waves:
        core.machine.finished_blocks += 1
        if core.machine.is_timed:
            crossbar.send(core, block.message, core.now)
