"""What a kernel and the driver agree on: address spaces, constant banks, parameters and module variables."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

# A generic address is a global one, unless its upper word names one of these windows.
SHARED_WINDOW = 0x7F01
LOCAL_WINDOW = 0x7F02

LAUNCH_BANK = 0  # the fields below, then the kernel's parameters
MODULE_BANK = 3  # __constant__ variables
ADDRESS_BANK = 4  # the 64-bit address of each of `Module.variables`, in order
FIRST_UNIFORM_BANK = 5  # uniform and push-constant blocks
BANKS = 32
BANK_BYTES = 65536

BLOCK_SIZE = 0x00  # x, y, z
GRID_SIZE = 0x0C  # x, y, z
DYNAMIC_SHARED_BYTES = 0x18
TOTAL_SHARED_BYTES = 0x1C
CORE_COUNT = 0x20
WAVE_SLOTS = 0x24
STACK_TOP = 0x28
LAUNCH_BANK_ADDRESS = 0x30  # global addresses of two banks, for generic pointers into them
MODULE_BANK_ADDRESS = 0x38
FIRST_PARAMETER = 0x160


@dataclass(frozen=True)
class Member:
    """A leaf of a uniform block, laid out as a strided NumPy array. A matrix has shape (rows, columns)."""

    name: str  # "scale", "light.color", "lights[2].position"
    offset: int
    dtype: str
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()

    @property
    def end(self) -> int:
        last = sum((count - 1) * stride for count, stride in zip(self.shape, self.strides, strict=True))
        return self.offset + last + np.dtype(self.dtype).itemsize


@dataclass(frozen=True)
class Parameter:
    """One argument of a launch.

    value:   `size` bytes at `offset` in the launch bank. `dtype` is a NumPy name, or None for a struct. "bits32" and
             the like say that only the size is known, so "bits64" also takes an array.
    pointer: an address at `offset`. `dtype` is that of the elements, if it is known and plain.
    buffer:  as a pointer, followed by its length in bytes as 64 bits. It must hold at least `size` bytes.
    uniform: a block of `size` bytes that becomes constant bank `bank`.
    """

    name: str
    kind: Literal["value", "pointer", "buffer", "uniform"]
    offset: int = 0
    size: int = 0
    dtype: str | None = None
    writable: bool = True
    bank: int = 0
    members: tuple[Member, ...] = ()
    aliases: tuple[str, ...] = ()  # other names that it answers to, such as its block's
    initial: bytes = b""  # a uniform block's contents before any member is set; zeros if empty

    @property
    def bank_bytes(self) -> int:
        """What it takes up in the launch bank."""
        return {"value": self.size, "pointer": 8, "buffer": 16, "uniform": 0}[self.kind]


@dataclass(frozen=True)
class Signature:
    """How a kernel is launched."""

    name: str  # as users ask for it
    parameters: tuple[Parameter, ...] = ()
    aliases: tuple[str, ...] = ()  # such as its mangled name
    block: tuple[int, int, int] | None = None  # if the source fixes it
    max_threads: int | None = None  # launch bounds
    min_blocks: int | None = None
    max_registers: int | None = None


@dataclass(frozen=True)
class Relocation:
    """Adds the generic address of variable `target` to the 64 bits at `offset` of a variable's first value."""

    offset: int
    target: str


@dataclass
class ModuleVariable:
    """A variable in device memory that lasts as long as its module."""

    name: str
    size: int
    bank_offset: int | None = None  # its place in the module bank, or None in global memory
    initial: bytes = b""  # zeros follow
    relocations: list[Relocation] = field(default_factory=list)
    dtype: str | None = None  # of its elements, if known
    aliases: tuple[str, ...] = ()
