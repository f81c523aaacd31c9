"""Keeps each outside compiler in a process of its own.

Some mistakes in a shader crash Slang, NVRTC answers Ctrl-C by ending its process, and neither can be interrupted.
"""

import atexit
import inspect
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from glassgpu.errors import CompileError

Answer = TypeVar("Answer")
_LOCK = threading.Lock()


class _Process:
    def __init__(self, worker: str, library: str) -> None:
        self.printed = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115  (closed by `stop`)
        command = [sys.executable, "-I", "-S", os.path.join(os.path.dirname(__file__), "serve.py"), worker, library]
        self.child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.printed, start_new_session=True
        )
        atexit.register(self.stop)

    def ask(self, name: str, arguments: tuple[Any, ...]) -> Any:
        assert self.child.stdin is not None and self.child.stdout is not None
        self.printed.seek(0)
        self.printed.truncate()
        pickle.dump((os.getcwd(), name, arguments), self.child.stdin)
        self.child.stdin.flush()
        return pickle.load(self.child.stdout)

    def output(self) -> str:
        self.printed.seek(0)
        return self.printed.read().decode(errors="replace").strip()

    def stop(self) -> None:
        atexit.unregister(self.stop)
        with suppress(BrokenPipeError), self.printed, self.child:
            self.child.kill()


_processes: dict[tuple[int, str], _Process] = {}  # by process id too, so that a fork does not share its parent's pipes


def stop_all() -> None:
    """Gives back their memory. Each starts again when it is next needed."""
    with _LOCK:
        for key in [key for key in _processes if key[0] == os.getpid()]:
            _processes.pop(key).stop()


def call(library: str, file: str | None, function: Callable[..., Answer], *arguments: Any) -> tuple[Answer, str]:
    """What a function returns, and what it printed. `file` is blamed for a crash.

    The function's file must import only the standard library. It finds `library` in `sys.argv[1]`.
    """
    with _LOCK:
        key = os.getpid(), inspect.getfile(sys.modules[function.__module__])
        process = _processes[key] = _processes.get(key) or _Process(key[1], library)
        try:
            return process.ask(function.__name__, arguments), process.output()
        except BaseException as error:  # after Ctrl-C too, the pipes are out of step
            last_words = process.output().rpartition("\n")[2]
            process.stop()
            del _processes[key]
            if isinstance(error, EOFError | OSError | pickle.UnpicklingError):
                raise CompileError(f"the compiler crashed. {last_words}".strip(), file) from None
            raise
