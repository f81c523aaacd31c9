"""The heap that kernels' malloc and free use."""

from collections import defaultdict

from glassgpu.driver.memory import DeviceMemory
from glassgpu.errors import LaunchError
from glassgpu.ir.link import align

_BYTES = 8 << 20  # CUDA's default
_ALIGNMENT = 16


class Heap:
    """A freed block is kept for the next request of its size, and the heap starts afresh when it is empty."""

    def __init__(self, memory: DeviceMemory) -> None:
        self._memory = memory
        self._start = self._used = 0
        self._sizes: dict[int, int] = {}
        self._freed: dict[int, list[int]] = defaultdict(list)

    def allocate(self, size: int) -> int:
        """0 if there is no room."""
        size = align(max(size, 1), _ALIGNMENT)
        if self._freed.get(size):
            address = self._freed[size].pop()
        elif self._used + size > _BYTES:
            return 0
        else:
            try:
                self._start = self._start or self._memory.allocate(_BYTES, "the heap").address
            except LaunchError:
                return 0
            address, self._used = self._start + self._used, self._used + size
        self._sizes[address] = size
        return address

    def free(self, address: int) -> bool:
        """False if the address is not that of a live block."""
        if address not in self._sizes:
            return False
        self._freed[self._sizes.pop(address)].append(address)
        if not self._sizes:
            self._used = 0
            self._freed.clear()
        return True
