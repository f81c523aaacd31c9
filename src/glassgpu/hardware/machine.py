"""The whole chip's state, and its parameters in the form that the units use."""

from glassgpu.hardware.core.state import Core, Path
from glassgpu.hardware.faults import Fault
from glassgpu.hardware.memory.dram import Channel
from glassgpu.hardware.memory.requests import Queue
from glassgpu.hardware.memory.state import Slice
from glassgpu.hardware.native import Inline, State, Table, u32
from glassgpu.hardware.program import Launch

PAGE_SHIFT = 12
SHARED_WINDOW = 0x7F01  # the upper words of generic addresses
LOCAL_WINDOW = 0x7F02


class Distributor(State):
    next_time: int
    free_slots: Inline[Queue]
    next_block: int
    interval: int


class Machine(State):
    is_timed: int
    is_watching: int
    now: int
    window: int
    cycle_limit: int
    clock_khz: int
    launch: Launch
    fault: Inline[Fault]
    work: int  # instructions and windows so far, for sharing the host's time
    progress: int  # rises with anything that could end another wave's spin, other than a plain store
    finished_blocks: int
    last_write_at: int

    cores: Table[Core]
    paths: Table[Path]  # divided among the waves at each launch
    core_count: int
    width: int
    stride: int  # the width, rounded up to whole host vectors
    all_lanes: int
    wave_slots: int
    scheduler_count: int
    policy: int
    active_waves: int
    issue_interval: int
    dispatch_width: int
    has_thread_counters: int
    branch_latency: int

    memory: Table[u32]
    page_limits: Table[int]  # for each page, the end of the allocation that it is in, or 0
    page_count: int
    line_shift: int
    sector_shift: int
    queue_depth: int
    shared_banks: int
    bank_shift: int
    shared_interval: int
    shared_latency: int
    l1_interval: int
    l1_latency: int
    miss_registers: int

    crossbar_latency: int
    port_bytes: int
    departures: Table[Queue]  # one for each cycle of a window
    departure_bits: Table[int]
    slices: Table[Slice]
    slice_count: int
    interleave_shift: int
    slice_bytes: int
    l2_latency: int
    atomic_interval: int
    channels: Table[Channel]
    channel_count: int
    distributor: Inline[Distributor]
