"""NVIDIA's run-time compiler, through ctypes: that starts in half the time of its Python bindings."""

import ctypes
import importlib.util
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from glassgpu.errors import CompileError

_LIBRARIES = ("cuda_nvrtc/lib/libnvrtc.so.12", "cuda_nvrtc/bin/nvrtc64_120_0.dll")
_HEADERS = ("cuda_runtime/include", "cuda_nvcc/include", "cuda_cccl/include")


@dataclass
class Compilation:
    log: str
    ptx: str | None = None  # None if it failed
    lowered: dict[str, str] = field(default_factory=dict)  # the mangled name of each expression


def _installed(parts: Sequence[str]) -> list[Path]:
    """Those of these paths that NVIDIA's wheels have put in place."""
    package = importlib.util.find_spec("nvidia")
    roots = (package and package.submodule_search_locations) or []
    return [path for root in roots for part in parts if (path := Path(root, part)).exists()]


def include_folders() -> list[Path]:
    return _installed(_HEADERS)


@cache
def _library() -> ctypes.CDLL:
    paths = _installed(_LIBRARIES)
    if not paths:
        raise CompileError(
            "CUDA C++ needs NVIDIA's compiler NVRTC, which is not installed. The package nvidia-cuda-nvrtc-cu12 has it "
            "for Linux and Windows, and there is none for macOS. PTX still works without it."
        )
    try:
        return ctypes.CDLL(str(paths[0]))
    except OSError as error:
        raise CompileError(f"NVRTC does not load ({error}). PTX still works without it.") from None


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
) -> Compilation:
    """Each expression names a kernel or a variable, and instantiates it if it is a template."""
    library, program = _library(), ctypes.c_void_p()
    contents, names = _strings(list(headers.values())), _strings(list(headers))
    if status := library.nvrtcCreateProgram(
        ctypes.byref(program), _encode(text), _encode(name), len(headers), contents, names
    ):
        raise CompileError(f"NVRTC did not start (status {status})", name)
    try:
        for expression in expressions:
            library.nvrtcAddNameExpression(program, _encode(expression))
        failed = library.nvrtcCompileProgram(program, len(options), _strings(options))
        result = Compilation(_output(program, "ProgramLog"))
        if not failed:
            result.ptx = _output(program, "PTX")
            for expression in expressions:
                lowered = ctypes.c_char_p()
                library.nvrtcGetLoweredName(program, _encode(expression), ctypes.byref(lowered))
                result.lowered[expression] = (lowered.value or b"").decode()
        return result
    finally:
        library.nvrtcDestroyProgram(ctypes.byref(program))
