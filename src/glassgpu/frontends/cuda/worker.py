"""Calls NVRTC through ctypes. It runs by way of `outside`, so it imports only the standard library."""

import ctypes
import sys
from collections.abc import Mapping, Sequence
from functools import cache


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(sys.argv[1])


def _encode(text: str) -> bytes:
    return text.encode(errors="replace")


def _strings(texts: Sequence[str]) -> ctypes.Array:
    return (ctypes.c_char_p * len(texts))(*map(_encode, texts))


def _output(program: ctypes.c_void_p, what: str) -> str:
    size = ctypes.c_size_t()
    _library()[f"nvrtcGet{what}Size"](program, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value + 1)
    _library()[f"nvrtcGet{what}"](program, buffer)
    return buffer.value.decode(errors="replace")


def compile_program(
    name: str, text: str, headers: Mapping[str, str], options: Sequence[str], expressions: Sequence[str]
) -> tuple[str, str | None, dict[str, str]]:
    """The log, the PTX if there is any, and each expression's mangled name."""
    library, program = _library(), ctypes.c_void_p()
    contents, names = _strings(list(headers.values())), _strings(list(headers))
    if status := library.nvrtcCreateProgram(
        ctypes.byref(program), _encode(text), _encode(name), len(headers), contents, names
    ):
        raise RuntimeError(f"NVRTC did not start (status {status})")
    for expression in expressions:
        library.nvrtcAddNameExpression(program, _encode(expression))
    failed = library.nvrtcCompileProgram(program, len(options), _strings(options))
    lowered = {}
    for expression in () if failed else expressions:
        mangled = ctypes.c_char_p()
        library.nvrtcGetLoweredName(program, _encode(expression), ctypes.byref(mangled))
        lowered[expression] = (mangled.value or b"").decode()
    answer = _output(program, "ProgramLog"), None if failed else _output(program, "PTX"), lowered
    library.nvrtcDestroyProgram(ctypes.byref(program))
    return answer
