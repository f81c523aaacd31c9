"""A report on one screen of 80 columns by 24 rows."""

import io
from collections.abc import Iterable
from itertools import zip_longest
from pathlib import PurePath
from typing import Any

from rich.console import Console, Group
from rich.text import Text

from glassgpu.report import words
from glassgpu.report.words import quantity

_WIDTH = 80
_BARS, _LINES = 6, 5
_EIGHTHS = " ▏▎▍▌▋▊▉"


def bar(share: float, width: int, style: str) -> Text:
    full, rest = divmod(round(share * width * 8), 8)
    return Text(("█" * full + _EIGHTHS[rest])[:width].ljust(width), style)


def _fact(label: str, *parts: str | tuple[str, str]) -> Text:
    return Text.assemble((f"{label:11}", "dim"), *parts)


def _size(sizes: list[int]) -> str:
    return "x".join(map(str, sizes)).removesuffix("x1").removesuffix("x1")


def _facts(data: dict[str, Any]) -> Iterable[Text]:
    occupancy, memory, is_timed = data["occupancy"], data["memory"], data["cycles"] is not None
    if is_timed:
        yield _fact("Time", (quantity(data["seconds"], "s"), "bold"), f", {data['cycles']:,} cycles")
        yield _fact("Bound by", (data["bound"]["summary"], "bold yellow"))
    else:
        yield _fact("Time", "not measured in functional mode")
    achieved = f"{occupancy['achieved']:.0%} achieved, " if is_timed else ""
    yield _fact(
        "Occupancy",
        f"{achieved}{occupancy['theoretical']:.0%} possible, limited by {words.LIMITERS[occupancy['limiter']]}",
    )
    held = [f"{data['registers']} registers a thread"]
    held += [f"{data[f'{space}_bytes']:,} B {space}" for space in ("shared", "local") if data[f"{space}_bytes"]]
    yield _fact("Resources", ", ".join(held))
    yield _fact("Lane use", f"{data['lane_utilization']:.0%} over {data['warp_instructions']:,} warp instructions")
    if is_timed:
        read, written = memory["dram_read_bytes"], memory["dram_write_bytes"]
        rate = quantity((read + written) / data["seconds"], "B/s")
        yield _fact("DRAM", f"{quantity(read, 'B')} read, {quantity(written, 'B')} written, {rate}")
        caches = [
            f"{n.upper()} {quantity(memory[f'{n}_bytes'], 'B')} ({memory[f'{n}_hit_rate']:.0%} hit)"
            for n in ("l1", "l2")
            if memory[f"{n}_bytes"]
        ]
        yield _fact("Caches", ", ".join([*caches, f"{memory['shared_bank_conflicts']:,} bank conflicts"]))


def _chart(title: str, shares: dict[str, float], label_width: int, style: str) -> list[Text]:
    rows = [Text(title.ljust(label_width + 13), "bold")]
    for label, share in shares.items():
        rows.append(Text.assemble(f"{label:{label_width}}{share:4.0%} ", bar(share, 8, style)))
    return rows


def _charts(data: dict[str, Any]) -> Iterable[Text]:
    ranked = sorted(data["stalls"].items(), key=lambda item: -item[1])
    stalls = {words.STALLS[reason]: cycles / data["wave_cycles"] for reason, cycles in ranked if cycles}
    if len(stalls) > _BARS:
        stalls = dict(list(stalls.items())[: _BARS - 1])
        stalls["all else"] = max(0, 1 - sum(stalls.values()))
    units = sorted(
        (item for item in data["utilization"].items() if item[0] != "busiest_l2_slice"), key=lambda item: -item[1]
    )
    left = _chart("Where the waves' cycles went", stalls, 26, "cyan")
    right = _chart("Busiest units", {words.UNITS[unit]: share for unit, share in units[:_BARS]}, 21, "magenta")
    for stall, unit in zip_longest(left, right, fillvalue=Text(" " * 39)):
        yield Text.assemble(stall, "    ", unit)


def _hottest(data: dict[str, Any]) -> Iterable[Text]:
    measure = "wave_cycles" if data["wave_cycles"] else "warp_instructions"
    yield Text.assemble(("Hottest lines", "bold"), (f", by {measure.replace('_', ' ')}", "dim"))
    lines = data["lines"][:_LINES]
    places = [f"{PurePath(line['file']).name}:{line['line']}"[-24:] for line in lines]
    for line, place in zip(lines, places, strict=True):
        source = "".join(character if character.isprintable() else " " for character in line["source"])
        yield Text.assemble(
            f"{line[measure] / data[measure]:4.0%}  ", (place.ljust(max(map(len, places))), "green"), "  ", source
        )


def screen(data: dict[str, Any]) -> Group:
    launch = f"  {_size(data['grid'])} blocks of {_size(data['block'])} threads"
    rows = [
        Text.assemble((data["kernel"], "bold"), " on ", (data["gpu"], "bold"), (launch, "dim")),
        *_facts(data),
        Text(),
    ]
    if data["wave_cycles"]:
        rows += [*_charts(data), Text()]
    rows += _hottest(data)
    for row in rows:
        row.rstrip()
        row.no_wrap, row.overflow = True, "ellipsis"
    return Group(*rows)


def plain_text(data: dict[str, Any]) -> str:
    output = io.StringIO()
    Console(file=output, width=_WIDTH, color_system=None, force_jupyter=False).print(screen(data))
    return output.getvalue().rstrip()
