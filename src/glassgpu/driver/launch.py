"""Runs one launch a slice at a time, attending between slices to Ctrl-C, spins and the progress bar."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from glassgpu.chips.occupancy import Occupancy
from glassgpu.driver.arguments import Arguments
from glassgpu.driver.counters import gather
from glassgpu.driver.diagnosis import Diagnosis
from glassgpu.driver.loading import LoadedKernel, Shape
from glassgpu.driver.services import Services
from glassgpu.driver.spins import SpinDetector
from glassgpu.errors import LaunchError
from glassgpu.frontends import outside
from glassgpu.hardware import clock
from glassgpu.hardware.clock import Status
from glassgpu.hardware.core import blocks
from glassgpu.hardware.machine import Machine
from glassgpu.hardware.native.library import compiled, needs_building
from glassgpu.hardware.native.state import Arena
from glassgpu.report import Report

_SLICE = 20_000  # instructions: a few milliseconds as a rule, and a fraction of a second at worst
_QUIET_SECONDS = 1  # before the progress bar appears


def run(kernel: LoadedKernel, shape: Shape, fit: Occupancy, arguments: Arguments) -> Report:
    if needs_building():
        outside.stop_all()  # so that the two compilers do not need memory at once
    device, arena, advance = kernel.data.device, Arena(), compiled(clock.advance)
    banks = kernel.bind(shape, arguments)
    board = device.fresh_board()
    machine = board.machine
    try:
        machine.launch = kernel.describe(arena, machine, shape, fit, banks)
    except OSError:
        raise LaunchError("the host has no room for the registers and the local memory of this launch") from None
    diagnosis = Diagnosis(kernel, shape, machine, arguments.names)
    spins, status = SpinDetector(kernel, machine), int(Status.RUNNING)
    try:
        with (
            _interrupts_deferred() as interrupted,
            _progress_bar(kernel.program.signature.name, machine) as show_progress,
        ):
            services = Services(kernel, diagnosis, interrupted)
            machine.launch.service = services.address
            compiled(blocks.divide_storage)(machine, machine.launch)
            while status == Status.RUNNING:
                status = advance(machine, _SLICE)
                if interrupted.is_set():
                    raise KeyboardInterrupt(diagnosis.whereabouts())
                if status == Status.RUNNING and spins.is_endless():
                    raise diagnosis.spin(spins.circling)
                show_progress()
    finally:
        sys.stdout.flush()
        if status != Status.FINISHED:
            board.empty_l2()
    if status != Status.FINISHED:
        raise services.failure or diagnosis.fault(Status(status))
    return Report(gather(kernel, shape, fit, board))


@contextmanager
def _interrupts_deferred() -> Iterator[threading.Event]:
    """Ctrl-C only sets a flag, so that it cannot be lost inside a call back from the chip."""
    interrupted = threading.Event()
    is_ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )
    if is_ours:
        signal.signal(signal.SIGINT, lambda number, frame: interrupted.set())
    try:
        yield interrupted
    finally:
        if is_ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)


@contextmanager
def _progress_bar(name: str, machine: Machine) -> Iterator[Callable[[], None]]:
    due = time.monotonic() + _QUIET_SECONDS
    update = None

    def show() -> None:
        nonlocal due, update
        if time.monotonic() >= due and sys.stderr.isatty():
            from glassgpu.report.progress import progress_bar

            update = update or stack.enter_context(progress_bar(name, machine.launch.block_count))
            update(machine.finished_blocks, machine.now if machine.is_timed else None)
            due = time.monotonic() + 0.1

    with ExitStack() as stack:
        yield show
