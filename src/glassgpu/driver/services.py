"""What kernels ask of the driver: printf, assert, malloc, free and trap."""

import ctypes
import sys
import threading
from functools import partial

from glassgpu.driver.diagnosis import Diagnosis, lanes_of, read_operand
from glassgpu.driver.loading import LoadedKernel
from glassgpu.errors import LaunchError
from glassgpu.hardware.core.registers import destination_row
from glassgpu.hardware.core.state import Wave
from glassgpu.hardware.faults import FaultKind, raise_fault
from glassgpu.hardware.native.primitives import as_bytes
from glassgpu.ir import interface, printf

_HEAP_BYTES = 8 << 20  # CUDA's default
_CALLBACK = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 4)


class Services:
    def __init__(self, kernel: LoadedKernel, diagnosis: Diagnosis, interrupted: threading.Event) -> None:
        self._kernel, self._device, self._diagnosis, self._interrupted = (
            kernel,
            kernel.data.device,
            diagnosis,
            interrupted,
        )
        self.failure: BaseException | None = None
        self._callback = _CALLBACK(self._serve)
        self.address = ctypes.cast(self._callback, ctypes.c_void_p).value or 0

    def _serve(self, address: int, lanes: int, *_: int) -> None:
        wave = Wave(address)
        try:
            for lane in lanes_of(lanes):
                if not self.failure and not self._interrupted.is_set():
                    self._serve_lane(wave, lane)
        except BaseException as error:  # it cannot pass through the chip's code
            self.failure = error
        if self.failure or self._interrupted.is_set():
            raise_fault(wave, FaultKind.SERVICE, 0, 0, 0)

    def _serve_lane(self, wave: Wave, lane: int) -> None:
        instruction = self._kernel.program.instructions[wave.pc]
        arguments = [read_operand(wave, source, lane) for source in instruction.sources]
        read, result = partial(self._read, wave, lane), 0
        match instruction.operation.name:
            case "sys.printf":
                text, result = printf.format_call(read, *arguments)
                sys.stdout.write(text)
            case "sys.malloc":
                result = self._allocate(arguments[0])
            case "sys.free" if arguments[0] in self._device.heap:
                allocation = self._device.heap.pop(arguments[0])
                self._device.heap_used -= allocation.size
                self._device.memory.free(allocation)
            case "sys.free" if arguments[0]:
                raise self._diagnosis.at(
                    wave, lane, f"freed {arguments[0]:#x}, which malloc has not given out", arguments[0]
                )
            case "sys.assert":
                raise self._diagnosis.at(wave, lane, f"failed the assertion `{printf.read_string(read, arguments[0])}`")
            case "sys.trap":
                raise self._diagnosis.at(wave, lane, "ran a trap instruction")
        for destination in instruction.destinations:
            row = destination_row(wave, wave.instruction.destination)
            for word in range(len(destination.registers)):
                row[word * wave.core.machine.stride + lane] = result >> 32 * word

    def _allocate(self, size: int) -> int:
        device = self._device
        if device.heap_used + size > _HEAP_BYTES:
            return 0
        try:
            allocation = device.memory.allocate(size, "a block from malloc", least_gap=1)
        except LaunchError:
            return 0
        device.heap[allocation.address] = allocation
        device.heap_used += size
        return allocation.address

    def _read(self, wave: Wave, lane: int, address: int, size: int) -> bytes:
        window, offset = divmod(address, 1 << 32)
        if window == interface.SHARED_WINDOW and offset + size <= wave.launch.shared_bytes:
            return ctypes.string_at(wave.block.shared.address + offset, size)
        if window == interface.LOCAL_WINDOW and offset + size <= wave.launch.local_bytes:
            stride, local = wave.core.machine.stride, as_bytes(wave.local)
            return bytes(local[4 * (n // 4 * stride + lane) + n % 4] for n in range(offset, offset + size))
        if self._device.memory.holds(address, size):
            return self._device.memory.view(address, size).tobytes()
        raise self._diagnosis.at(
            wave, lane, f"gave printf or assert the address {address:#x}, which is out of bounds", address
        )
