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


def check_writable(path: str | os.PathLike[str]) -> None:
    """So that a long run is not lost to a mistyped path."""
    target = Path(path)
    if target.is_dir() or not os.access(target if target.exists() else target.parent, os.W_OK):
        problem = (
            "it is a folder" if target.is_dir() else "no permission" if target.parent.is_dir() else "no such folder"
        )
        raise Error(f"{os.fspath(path)}: cannot write it: {problem}")
