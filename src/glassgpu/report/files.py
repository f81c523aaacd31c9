"""Writes users' files."""

import contextlib
import os
from pathlib import Path

from glassgpu.errors import Error


def replace_file(path: str | os.PathLike[str], contents: bytes) -> None:
    """An existing file gives way only to a complete new one."""
    target = Path(path)
    if target.exists() and not target.is_file():  # a pipe or a device cannot be renamed over
        partial = target
    else:
        target = target.resolve()
        partial = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        partial.write_bytes(contents)
        if partial != target:
            partial.replace(target)
    except OSError as error:
        with contextlib.suppress(OSError):
            if partial != target:
                partial.unlink()
        raise Error(f"{os.fspath(path)}: cannot write it: {error.strerror}") from None
