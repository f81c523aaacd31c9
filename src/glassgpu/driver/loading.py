"""Puts a module's variables and a kernel's code in device memory, and describes a launch to the chip."""

import math
import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from glassgpu.chips.occupancy import Occupancy
from glassgpu.driver.arguments import Arguments, launch_bank_size
from glassgpu.driver.arrays import Array
from glassgpu.driver.device import Device
from glassgpu.errors import CompileError, LaunchError
from glassgpu.hardware.core.state import Path
from glassgpu.hardware.machine import Machine
from glassgpu.hardware.native import u32
from glassgpu.hardware.native.state import Arena
from glassgpu.hardware.program import Bank, Launch
from glassgpu.ir import interface
from glassgpu.ir.interface import ModuleVariable
from glassgpu.ir.link import align
from glassgpu.isa.instructions import Program
from glassgpu.jit.tables import Executable

_MOST_LOCAL_BYTES = 512 << 10  # for each thread, as in CUDA
_LEAST_FRAME = 16


class Shape(NamedTuple):
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    shared_bytes: int


class ModuleData:
    def __init__(self, device: Device, variables: Sequence[ModuleVariable], sources: Mapping[str, str]) -> None:
        self.device, self.variables, self.sources = device, variables, sources
        size = align(max((v.bank_offset + v.size for v in variables if v.bank_offset is not None), default=0), 4)
        if size > interface.BANK_BYTES:
            raise CompileError(f"the module has {size} bytes of constants, and a bank holds {interface.BANK_BYTES}")
        constants = device.allocate(self, size, "the module's constants")
        self.addresses = {
            v.name: device.allocate(self, v.size, (v.aliases or (v.name,))[0])
            if v.bank_offset is None
            else constants + v.bank_offset
            for v in variables
        }
        table = device.allocate(self, 8 * len(variables), "the module's table of addresses")
        device.memory.write(table, np.array([self.addresses[v.name] for v in variables], np.uint64))
        self.banks = {interface.MODULE_BANK: (constants, size), interface.ADDRESS_BANK: (table, 8 * len(variables))}
        for variable in variables:
            device.memory.write(self.addresses[variable.name], np.frombuffer(variable.initial, np.uint8))
            for relocation in variable.relocations:
                pointer = device.memory.view(self.addresses[variable.name] + relocation.offset, 8).view(np.uint64)
                pointer += np.uint64(self.addresses[relocation.target])


class LoadedKernel:
    def __init__(self, data: ModuleData, program: Program) -> None:
        device, signature = data.device, program.signature
        self.data, self.program = data, program
        self.local_bytes = align(program.stack_bytes + program.is_recursive * device.chip.limits.stack_bytes, 16)
        if self.local_bytes > _MOST_LOCAL_BYTES:
            raise LaunchError(
                f"a thread needs {self.local_bytes} bytes of local memory, and {_MOST_LOCAL_BYTES} are allowed"
            )
        self.executable = Executable(program, device.chip)
        self.registers = self.executable.register_count
        self.code_address = device.allocate(
            self, len(program.instructions) * device.chip.core.instruction_bytes, "the code"
        )
        sizes = {interface.LAUNCH_BANK: launch_bank_size(signature)}
        sizes |= {p.bank: align(p.size, 16) for p in signature.parameters if p.kind == "uniform"}
        self.banks = data.banks | {
            bank: (device.allocate(self, size, "a constant bank"), size) for bank, size in sizes.items()
        }
        # Regions nest no deeper than those of all the calls in progress together.
        families = [instruction.operation.family for instruction in program.instructions]
        self.named_barriers = 1 + max(instruction.barrier for instruction in program.instructions)
        self.calls_deep = families.count("call") + program.is_recursive * self.local_bytes // _LEAST_FRAME
        self.joins = min(families.count("ssy"), 1024)

    def bind(self, shape: Shape, arguments: Arguments) -> dict[int, tuple[int, int]]:
        """Fills the constant banks, and returns the address and size of each."""
        device, banks = self.data.device, dict(self.banks)
        header = (
            *(*shape.block, *shape.grid, shape.shared_bytes, shape.shared_bytes + self.program.shared_bytes),
            *(device.chip.cores, device.chip.core.wave_slots, self.local_bytes),
            *(banks[interface.LAUNCH_BANK][0], banks[interface.MODULE_BANK][0]),
        )
        struct.pack_into("<11I4x2Q", arguments.launch_bank, interface.BLOCK_SIZE, *header)
        for bank, contents in arguments.banks.items():
            if isinstance(contents, Array):
                banks[bank] = contents.address, contents.nbytes
            else:
                device.memory.write(banks[bank][0], np.frombuffer(contents.ljust(banks[bank][1], b"\0"), np.uint8))
        for bank, (end, instruction) in self.executable.constant_reach.items():
            if end > (size := banks.get(bank, (0, 0))[1]):
                raise LaunchError(
                    f"{instruction.location}: this reads up to byte {end} of constant bank {bank}, which has {size}"
                )
        return banks

    def describe(
        self, arena: Arena, machine: Machine, shape: Shape, fit: Occupancy, banks: dict[int, tuple[int, int]]
    ) -> Launch:
        executable, launch = self.executable, arena.new(Launch)
        executable.rows["profile"] = np.zeros((), executable.rows.dtype["profile"])
        launch.program, launch.program_length, launch.code_address = (
            executable.table,
            len(executable.rows),
            self.code_address,
        )
        launch.function_entries, launch.function_count = executable.function_entries, executable.function_count
        launch.banks, launch.bank_data = arena.table(Bank, interface.BANKS), arena.table(int, interface.BANKS)
        for number, (address, size) in banks.items():
            launch.banks[number].start, launch.banks[number].size = address, size
            launch.bank_data[number] = machine.memory.address + address

        launch.grid.array(3)[:] = shape.grid
        launch.block_count, launch.block_threads = math.prod(shape.grid), math.prod(shape.block)
        launch.block_waves = fit.waves_per_block
        launch.block_slots = min(launch.block_count, fit.blocks * machine.core_count)
        threads = np.arange(fit.waves_per_block)[:, None] * machine.width + np.arange(machine.stride)
        ids = [threads // math.prod(shape.block[:axis]) % shape.block[axis] for axis in range(3)]
        launch.thread_ids = arena.table_of(u32, np.stack(ids, axis=1).ravel())

        launch.register_count, launch.scoreboard_size = self.registers, executable.scoreboard_size
        launch.shared_bytes, launch.local_bytes = self.program.shared_bytes + shape.shared_bytes, self.local_bytes
        launch.deepest_window = self.calls_deep * self.named_barriers
        launch.barrier_count = launch.deepest_window + self.named_barriers
        launch.stack_depth = 2 * machine.width + self.joins * (1 + self.program.is_recursive * self.calls_deep)
        waves = launch.block_slots * fit.waves_per_block
        register_words = waves * self.registers * machine.stride
        shared_words = launch.block_slots * align(launch.shared_bytes, 4) // 4
        dense = arena.adopt(Arena(4 * (register_words + shared_words) + 8 * waves * executable.scoreboard_size))
        launch.registers, launch.shared = dense.table(u32, register_words), dense.table(u32, shared_words)
        launch.scoreboards = dense.table(int, waves * executable.scoreboard_size)
        launch.local = arena.table(u32, waves * self.local_bytes // 4 * machine.stride)
        launch.barriers = arena.table(int, waves * launch.barrier_count)
        machine.paths = arena.table(Path, waves * launch.stack_depth)
        return launch
