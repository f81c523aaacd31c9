"""The GPU object."""

import os
from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from glassgpu import chips, frontends
from glassgpu.driver.arrays import Array, plain_array
from glassgpu.driver.device import Device
from glassgpu.driver.module import Module
from glassgpu.driver.sources import LISTING, read_source
from glassgpu.errors import Error, suggestion

MODES = ("timed", "functional")


class GPU:
    """A simulated chip with its memory.

    `chip` is a preset's name or the path of a TOML file, and `set` changes any of its values: {"l1.bytes": 16384}.
    `mode` is "timed", or "functional" for results alone. `threads` is the most host threads that a run may use.
    """

    def __init__(
        self,
        chip: str | os.PathLike[str] = chips.DEFAULT_PRESET,
        *,
        mode: str = "timed",
        threads: int | None = None,
        set: Mapping[str, Any] | None = None,
    ) -> None:
        if mode not in MODES:
            raise Error(f"unknown mode '{mode}'. {suggestion(str(mode), MODES)}")
        if threads is not None and (not isinstance(threads, int) or threads < 1):
            raise Error(f"threads must be a whole number of at least 1, not {threads!r}")
        self._device = Device(chips.load(chip, set), mode)

    @property
    def name(self) -> str:
        return self._device.chip.name

    @property
    def mode(self) -> str:
        return self._device.mode

    def array(self, values: ArrayLike) -> Array:
        """A copy of the values in device memory."""
        host = plain_array(values, "gpu.array's argument")
        array = Array(self._device, host.shape, host.dtype, "a device array")
        array.set(host)
        return array

    def compile(
        self,
        source: str | bytes | os.PathLike[str],
        *,
        language: str | None = None,
        defines: Mapping[str, Any] | None = None,
        specialization: Mapping[int | str, bool | int | float] | None = None,
    ) -> Module:
        """Compiles a file; or source text or SPIR-V bytes, given their language.

        `defines` are preprocessor macros. `specialization` sets a shader's specialisation constants by id or by name.
        """
        read, language = read_source(
            source, language, defines or {}, specialization or {}, self._device.chip.core.wave_width
        )
        if language == LISTING:
            return Module.from_listing(self._device, read.text, read.name)
        return Module.from_ir(self._device, frontends.translate(read, language))

    def __repr__(self) -> str:
        return f"GPU({self.name!r}, mode={self.mode!r})"
