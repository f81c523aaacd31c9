"""Compiles the chip into an object file: python -m glassgpu.hardware.native.build OUTPUT

It is a process of its own, so that Numba's import time and memory never reach a simulation.
"""

import os
import sys
from collections.abc import Callable
from enum import EnumType
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import llvmlite.binding as llvm

from glassgpu.hardware.clock import ENTRY_POINTS
from glassgpu.hardware.native import FUNCTIONS, host

_INLINED_INSTRUCTIONS = 90


def _compile(function: Callable[..., Any], done: dict[Callable[..., Any], Any]) -> Any:
    """Compiles a copy of the function that sees compiled callees, and enumerations as plain integers."""
    from numba import njit

    from glassgpu.hardware.native.lowering import signature_of

    def as_compiled(value: Any) -> Any:
        if isinstance(value, FunctionType) and value in FUNCTIONS:
            return _compile(value, done)
        if isinstance(value, EnumType) or (isinstance(value, ModuleType) and value.__name__.startswith("glassgpu")):
            members = value.__members__ if isinstance(value, EnumType) else vars(value)
            namespace = ModuleType(value.__name__)
            vars(namespace).update({name: as_compiled(members[name]) for name in names if name in members})
            return namespace
        return int(value) if isinstance(value, int) else value

    if function not in done:
        names = function.__code__.co_names
        seen = {name: as_compiled(function.__globals__[name]) for name in names if name in function.__globals__}
        copy = FunctionType(function.__code__, {**function.__globals__, **seen}, function.__name__)
        options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
        done[function] = njit(signature_of(function), **options)(copy)
    return done[function]


def _optimize(module: Any, machine: Any) -> None:
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    options.loop_unrolling = options.loop_interleaving = False  # most loops here go round a few times
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)


def build() -> bytes:
    # Numba would optimise each function again in every caller. Once over the whole chip is several times quicker.
    os.environ.update(NUMBA_OPT="0", NUMBA_DISABLE_JIT="0", NUMBA_BOUNDSCHECK="0", NUMBA_LOOP_VECTORIZE="0")
    done: dict[Callable[..., Any], Any] = {}
    machine = host.target_machine(3)
    module = llvm.parse_assembly("")
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    for entry in ENTRY_POINTS:
        (compiled,) = _compile(entry, done).overloads.values()
        part = llvm.parse_assembly(compiled.library.get_llvm_str())
        part.get_function(compiled.fndesc.llvm_func_name).name = entry.__name__
        module.link_in(part)
    exported = {entry.__name__ for entry in ENTRY_POINTS}
    for definition in (*module.functions, *module.global_variables):
        if not definition.is_declaration and definition.name not in exported:
            definition.linkage = llvm.Linkage.internal
    _optimize(module, machine)
    # LLVM's own estimate leaves many small helpers as calls.
    for function in module.functions:
        size = sum(1 for block in function.blocks for _ in block.instructions)
        if 0 < size <= _INLINED_INSTRUCTIONS and function.name not in exported:
            function.add_function_attribute("alwaysinline")
    _optimize(module, machine)
    return machine.emit_object(module)


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(build())
