"""The commands and their options. Each imports what it needs as it starts, so that --help is instant."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import glassgpu as gg
from glassgpu.cli import INTERRUPTED
from glassgpu.cli.options import choose_kernel, parse_defines, parse_pairs, parse_size

app = typer.Typer(
    help="A GPU that you can see through: real kernels and shaders on a cycle-level model of real chips.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
_DEFAULT_CHIP = "rtx3070"

File = Annotated[str, typer.Argument(metavar="FILE", help="A .cu, .ptx, .comp, .hlsl, .slang, .spv or .sass file.")]
Chip = Annotated[str, typer.Option("--gpu", metavar="NAME", help="A preset, or a TOML file.")]
Settings = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a value of the chip.")]
KernelName = Annotated[str | None, typer.Option("--kernel", "-k", metavar="NAME", help="Which, if there are several.")]
Defines = Annotated[list[str] | None, typer.Option("--define", "-D", metavar="NAME=VALUE", help="Define a macro.")]
Constants = Annotated[
    list[str] | None, typer.Option("--specialize", metavar="ID=VALUE", help="Set a specialisation constant.")
]
Block = Annotated[str | None, typer.Option(metavar="X[,Y[,Z]]", help="Threads in a block. A shader fixes its own.")]
Shared = Annotated[int, typer.Option(metavar="BYTES", help="Shared memory to add to each block.")]


def _compile(gpu: "gg.GPU", file: str, defines: list[str] | None, constants: list[str] | None) -> "gg.Module":
    specialization = {int(key) if key.isdecimal() else key: value for key, value in parse_pairs(constants).items()}
    return gpu.compile(Path(file), defines=parse_defines(defines), specialization=specialization)


@app.command()
def run(
    file: File,
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME=]VALUE...",
            help="The kernel's arguments: a number, a list (1,2,3), a .npy file, or an array to generate as "
            "zeros|ones|arange|random:SHAPE[:DTYPE], such as random:512x512 or zeros:1M:int32.",
        ),
    ] = None,
    grid: Annotated[str, typer.Option("--grid", "--groups", metavar="X[,Y[,Z]]", help="Blocks, or workgroups.")] = "1",
    block: Block = None,
    shared: Shared = 0,
    kernel: KernelName = None,
    outputs: Annotated[
        list[str] | None,
        typer.Option("--output", "-o", metavar="[NAME=]FILE", help="Save an array as NAME=out.npy, or all as out.npz."),
    ] = None,
    symbols: Annotated[
        list[str] | None,
        typer.Option("--symbol", metavar="NAME=VALUE", help="Set a __constant__ or __device__ variable."),
    ] = None,
    defines: Defines = None,
    constants: Constants = None,
    gpu: Chip = _DEFAULT_CHIP,
    settings: Settings = None,
    mode: Annotated[str, typer.Option(metavar="timed|functional", help="Functional gives results alone.")] = "timed",
    threads: Annotated[int | None, typer.Option(metavar="N", help="The most host threads to use.")] = None,
    json: Annotated[str | None, typer.Option(metavar="FILE", help="Save the whole report.")] = None,
) -> None:
    """Run a kernel or a shader, and show where the cycles went."""
    from rich.console import Console

    from glassgpu.cli.arrays import KernelArguments, parse_value
    from glassgpu.report.files import check_writable, replace_file

    try:
        device = gg.GPU(gpu, mode=mode, threads=threads, set=parse_pairs(settings))
        module = _compile(device, file, defines, constants)
        chosen = choose_kernel(module, kernel)
        if block is None and chosen.block is None:
            raise gg.LaunchError(f"{chosen.name} needs a size for its blocks, such as --grid 4096 --block 256")
        for name, _, text in (word.partition("=") for word in symbols or ()):
            module.symbol(name).set(parse_value(text, name, module.symbol(name).dtype.name))
        given = KernelArguments(chosen, arguments or [], outputs or [])
        if json:
            check_writable(json)
        launch = chosen[parse_size(grid), parse_size(block) if block else chosen.block, shared]
        report = launch(*given.positional, **given.named)
    except KeyboardInterrupt as interrupt:
        print(f"\nInterrupted. {interrupt}".rstrip(), file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    given.save()
    if json:
        replace_file(json, report._json())
    Console().print(report, *given.previews(), sep="\n")


@app.command()
def disasm(
    file: File,
    kernel: KernelName = None,
    output: Annotated[str | None, typer.Option("--output", "-o", metavar="FILE.sass", help="Save the listing.")] = None,
    defines: Defines = None,
    constants: Constants = None,
    gpu: Chip = _DEFAULT_CHIP,
    settings: Settings = None,
) -> None:
    """Show machine code beside its source. A saved listing runs, edited or not."""
    from glassgpu.report.files import replace_file
    from glassgpu.report.listings import print_listing

    module = _compile(gg.GPU(gpu, set=parse_pairs(settings)), file, defines, constants)
    text = module.listing() if kernel is None else module[kernel].listing()
    if output:
        replace_file(output, text.encode())
    else:
        print_listing(text)


@app.command()
def occupancy(
    file: Annotated[str | None, typer.Argument(metavar="[FILE]", help="A kernel to take the figures from.")] = None,
    block: Block = None,
    registers: Annotated[int | None, typer.Option(metavar="N", help="Registers for each thread.")] = None,
    shared: Shared = 0,
    kernel: KernelName = None,
    defines: Defines = None,
    constants: Constants = None,
    gpu: Chip = _DEFAULT_CHIP,
    settings: Settings = None,
) -> None:
    """Show how many blocks a core holds, and what limits them."""
    import math

    from glassgpu import chips
    from glassgpu.report.chips import print_occupancy

    chip, size = chips.load(gpu, parse_pairs(settings)), parse_size(block) if block else None
    if file:
        chosen = choose_kernel(_compile(gg.GPU(gpu, set=parse_pairs(settings)), file, defines, constants), kernel)
        size, shared = size or chosen.block, shared + chosen.shared_bytes
        registers = chosen.registers if registers is None else registers
    if size is None or registers is None:
        raise gg.Error("occupancy needs --block, and a FILE or --registers")
    print_occupancy(chip, math.prod(size), registers, shared)


@app.command()
def gpus(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="A preset or a TOML file to show whole.")] = None,
    settings: Settings = None,
) -> None:
    """List the presets, or show one chip's values with their sources."""
    from glassgpu.report.chips import print_chip, print_presets

    if name is None:
        print_presets()
    else:
        print_chip(name, parse_pairs(settings))
