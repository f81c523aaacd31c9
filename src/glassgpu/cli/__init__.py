"""The command line: arguments in, one call, a view out."""

import sys

from glassgpu.errors import DeviceFault, Error

_FAULT, _BAD_INPUT = 1, 2


def main() -> None:
    from glassgpu.cli.commands import app

    if hasattr(sys.stdout, "reconfigure"):  # a terminal that lacks a character still gets the rest
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="glassgpu")
    except Error as error:
        print(f"{'device fault' if isinstance(error, DeviceFault) else 'error'}: {error}", file=sys.stderr)
        sys.exit(_FAULT if isinstance(error, DeviceFault) else _BAD_INPUT)
