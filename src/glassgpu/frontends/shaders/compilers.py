"""Keeps the outside compilers in a process of their own, because some mistakes in a shader crash them."""

import atexit
import importlib.util
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from glassgpu.errors import CompileError
from glassgpu.frontends.shaders import worker

Answer = TypeVar("Answer")
_LOCK = threading.Lock()


class _Process:
    def __init__(self) -> None:
        # Importing slangpy would take a second and want a display; only its libraries are needed.
        package = importlib.util.find_spec("slangpy")
        if package is None or package.origin is None:
            raise CompileError("shaders need the slangpy package, which is not installed")
        self.printed = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115  (closed by `stop`)
        command = [sys.executable, "-I", "-S", worker.__file__, os.path.dirname(package.origin)]
        self.child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.printed, start_new_session=True
        )
        atexit.register(self.stop)

    def ask(self, name: str, arguments: tuple[Any, ...]) -> Any:
        assert self.child.stdin is not None and self.child.stdout is not None
        self.printed.seek(0)
        self.printed.truncate()
        pickle.dump((name, arguments), self.child.stdin)
        self.child.stdin.flush()
        return pickle.load(self.child.stdout)

    def output(self) -> str:
        self.printed.seek(0)
        return self.printed.read().decode(errors="replace").strip()

    def stop(self) -> None:
        atexit.unregister(self.stop)
        with suppress(BrokenPipeError), self.printed, self.child:
            self.child.kill()


@cache
def _process(owner: int) -> _Process:
    """One for each process id, so that a fork does not share its parent's pipes."""
    return _Process()


def call(file: str | None, function: Callable[..., Answer], *arguments: Any) -> tuple[Answer, str]:
    """What a function of the worker returns, and what it printed. `file` is blamed for a crash."""
    with _LOCK:
        process = _process(os.getpid())
        try:
            return process.ask(function.__name__, arguments), process.output()
        except BaseException as error:  # after Ctrl-C too, the pipes are out of step
            last_words = process.output().rpartition("\n")[2]
            process.stop()
            _process.cache_clear()
            if isinstance(error, EOFError | OSError | pickle.UnpicklingError):
                raise CompileError(f"the shader compiler crashed. {last_words}".strip(), file) from None
            raise
