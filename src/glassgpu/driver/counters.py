"""Reads the chip's counters into the plain data of a report."""

from typing import Any

import numpy as np

from glassgpu.chips.occupancy import Occupancy
from glassgpu.driver.loading import LoadedKernel, Shape
from glassgpu.hardware.memory.dram import TICKS
from glassgpu.hardware.program import Reason, Unit
from glassgpu.hardware.wiring import Board
from glassgpu.report import FORMAT
from glassgpu.report.bounds import find_bound

_REASONS = [reason.name.lower() for reason in Reason]
_MEMORY_FIELDS = ("dram_read_bytes", "dram_write_bytes", "l1_hit_rate", "l2_hit_rate", "shared_bank_conflicts")


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0


def gather(kernel: LoadedKernel, shape: Shape, fit: Occupancy, board: Board) -> dict[str, Any]:
    chip, profile, is_timed = board.chip, kernel.executable.rows["profile"], bool(board.machine.is_timed)
    issued, lanes = int(profile["issued"].sum()), int(profile["lanes"].sum())
    data = {
        "format": FORMAT,
        "gpu": chip.name,
        "mode": kernel.data.device.mode,
        "kernel": kernel.program.signature.name,
        "grid": list(shape.grid),
        "block": list(shape.block),
        "cycles": None,
        "seconds": None,
        "warp_instructions": issued,
        "thread_instructions": lanes,
        "lane_utilization": _share(lanes, issued * chip.core.wave_width),
        "registers": kernel.registers,
        "shared_bytes": board.machine.launch.shared_bytes,
        "local_bytes": kernel.local_bytes,
        "occupancy": {
            "theoretical": fit.fraction,
            "achieved": None,
            "limiter": fit.limiter,
            "blocks_per_core": fit.blocks,
        },
        "stalls": {},
        "wave_cycles": 0,
        "memory": dict.fromkeys(_MEMORY_FIELDS),
        "utilization": {},
        "bound": None,
        "lines": _lines(kernel, is_timed),
    }
    if is_timed:
        _add_timing(data, board, kernel.executable.rows)
    return data


def _lines(kernel: LoadedKernel, is_timed: bool) -> list[dict[str, Any]]:
    """Each source line that ran, the costliest first."""
    profile, width = kernel.executable.rows["profile"], kernel.data.device.chip.core.wave_width
    places: dict[Any, list[int]] = {}
    for pc in np.flatnonzero(profile["issued"]).tolist():
        places.setdefault(kernel.program.instructions[pc].location or ("", 0), []).append(pc)
    texts = {file: text.splitlines() for file, text in kernel.data.sources.items()}
    lines = []
    for (file, line), counters in ((place, profile[pcs]) for place, pcs in places.items()):
        cycles, issued = counters["cycles"].sum(axis=0).tolist(), int(counters["issued"].sum())
        lines.append(
            {
                "file": file,
                "line": line,
                "source": "".join(texts.get(file, [])[line - 1 : line]).strip(),
                "warp_instructions": issued,
                "lane_utilization": _share(counters["lanes"].sum(), issued * width),
                "transactions": int(counters["transactions"].sum()) if is_timed else None,
                "wave_cycles": sum(cycles),
                "stalls": {reason: count for reason, count in zip(_REASONS, cycles, strict=True) if count},
            }
        )
    return sorted(lines, key=lambda line: (-line["wave_cycles"], -line["warp_instructions"]))


def _unit_loads(board: Board, rows: np.ndarray, core_cycles: int) -> dict[str, float]:
    """Each class of work, as a share of the pipelines that it may use. On shared ones, the largest stands for all."""
    units, ports = board.chip.units.pipelined(), board.machine.cores[0].schedulers[0].ports
    busy = {u.name.lower(): ports[u].interval * int(rows["profile"]["issued"][rows["unit"] == u].sum()) for u in Unit}
    loads = {"load_store": _share(busy["load_store"], core_cycles)}
    for name, unit in units.items():
        pipelines = units[unit.shares or name].count + (units[unit.overflow].count if unit.overflow else 0)
        loads[name] = _share(busy[name], core_cycles * pipelines)
    for owner in (name for name, unit in units.items() if not unit.shares):
        sharers = [name for name, unit in units.items() if (unit.shares or name) == owner]
        loads[max(sharers, key=loads.__getitem__)] = sum(loads[name] for name in sharers)
    return loads


def _add_timing(data: dict[str, Any], board: Board, rows: np.ndarray) -> None:
    chip, machine, profile = board.chip, board.machine, rows["profile"]
    cores, channels = machine.cores.array(chip.cores), machine.channels.array(chip.dram.channels)
    caches = [machine.slices[number].cache for number in range(chip.l2.slices)]
    l2_hits, l2_misses = sum(cache.hits for cache in caches), sum(cache.misses for cache in caches)
    l1_hits, l1_misses = int(cores["l1"]["hits"].sum()), int(cores["l1"]["misses"].sum())
    read, written = (int(channels[name].sum()) for name in ("read_sectors", "written_sectors"))
    cycles = max(int(cores["finished_at"].max()), machine.last_write_at, int(channels["last_write_at"].max()))
    core_cycles, sector = cycles * chip.cores, chip.memory.sector_bytes

    data["cycles"], data["seconds"] = cycles, cycles / (chip.clock_mhz * 1e6)
    data["stalls"] = dict(zip(_REASONS, profile["cycles"].sum(axis=0).tolist(), strict=True))
    data["wave_cycles"] = int(cores["wave_cycles"].sum())  # from each wave's start and end, apart from the reasons
    data["occupancy"]["achieved"] = _share(data["wave_cycles"], cores["active_cycles"].sum() * chip.core.wave_slots)
    data["memory"] = {
        "dram_read_bytes": read * sector,
        "dram_write_bytes": written * sector,
        "dram_row_hit_rate": _share(
            channels["requests"].sum() - channels["activations"].sum(), channels["requests"].sum()
        ),
        "l1_bytes": (l1_hits + l1_misses) * sector,
        "l1_hit_rate": _share(l1_hits, l1_hits + l1_misses),
        "l2_bytes": (l2_hits + l2_misses) * sector,
        "l2_hit_rate": _share(l2_hits, l2_hits + l2_misses),
        "shared_bank_conflicts": int(cores["load_store"]["bank_conflicts"].sum()),
    }
    busy = {"issue": _share(data["stalls"]["issue"], core_cycles * chip.core.schedulers)}
    busy |= _unit_loads(board, rows, core_cycles)
    busy["l1_and_shared"] = _share(cores["load_store"]["busy_cycles"].sum(), core_cycles)
    busy["crossbar"] = _share(max(cores["send_cycles"].sum(), cores["receive_cycles"].sum()), core_cycles)
    slices = machine.slices.array(chip.l2.slices)["busy_cycles"]
    busy["l2"], busy["busiest_l2_slice"] = _share(slices.mean(), cycles), _share(slices.max(), cycles)
    busy["dram"] = _share((read + written) * int(channels["sector_ticks"][0]), cycles * TICKS * chip.dram.channels)
    data["utilization"] = {
        name: min(1.0, share) for name, share in busy.items()
    }  # the last operation may outlast the launch
    data["bound"] = find_bound(
        data, _share(chip.launch.latency, cycles), _share(cores["active_cycles"].sum(), core_cycles)
    )
