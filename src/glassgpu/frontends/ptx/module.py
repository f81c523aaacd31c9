"""A whole PTX program: its variables, its functions and its kernels' signatures."""

import math
from collections import Counter
from dataclasses import replace

from glassgpu.errors import CompileError
from glassgpu.frontends.ptx.function import FunctionTranslator, errors_at
from glassgpu.frontends.ptx.lines import SourceFiles
from glassgpu.frontends.ptx.names import demangle, split_function
from glassgpu.frontends.ptx.parser import Parser
from glassgpu.frontends.ptx.syntax import Program, Routine
from glassgpu.frontends.ptx.variables import Globals
from glassgpu.frontends.source import Source
from glassgpu.ir import interface
from glassgpu.ir.interface import Parameter, Signature
from glassgpu.ir.link import align
from glassgpu.ir.program import Function, Module


def translate_module(source: Source, files: SourceFiles) -> Module:
    program = Parser(source.text, source.name, min(source.wave_width, 32)).program()
    defined = [routine for routine in program.routines.values() if routine.body is not None]
    module = Module({routine.name: Function(routine.name) for routine in defined})
    shared = Globals(module, source.wave_width)
    _declare_globals(program, shared, source.name)
    user_files = {number: name for number, path in program.files.items() if (name := files.name(path))}
    for routine in defined:
        with errors_at(source.name, routine.line):
            if routine.is_kernel:
                module.functions[routine.name].signature = _signature(routine)
            FunctionTranslator(routine, shared, source.name, user_files).translate()
    _name_overloads(module)
    used = {i.location.file for function in module.functions.values() for i in function.instructions() if i.location}
    for number, name in user_files.items():
        if name in used and (text := files.text(program.files[number])) is not None:
            module.sources[name] = text
    if source.name in used:
        module.sources[source.name] = source.text
    return module


def _declare_globals(program: Program, shared: Globals, file: str) -> None:
    shared.scope.symbols.update(program.routines)
    for alias, target in program.aliases.items():
        if target not in program.routines:
            raise CompileError(f"'{alias}' is an alias of '{target}', which is not a function", file)
        shared.scope.symbols[alias] = program.routines[target]
    defined = {declaration.name for declaration in program.variables if not declaration.is_extern}
    variables = [d for d in program.variables if not (d.is_extern and d.name in defined)]
    for declaration in variables:
        with errors_at(file, declaration.line):
            shared.scope.define(declaration.name, shared.allocate(declaration))
    for declaration in variables:
        with errors_at(file, declaration.line):
            shared.initialise(declaration, shared.scope)


def _signature(kernel: Routine) -> Signature:
    parameters, end = [], interface.FIRST_PARAMETER
    for declaration in kernel.parameters:
        offset, t = align(end, declaration.alignment), declaration.type
        end = offset + declaration.size
        if declaration.space != "param" or end > interface.BANK_BYTES:
            room = interface.BANK_BYTES - interface.FIRST_PARAMETER
            raise CompileError(f"a kernel's parameters must be .param variables of at most {room} bytes in all")
        dtype = f"{'float' if t.name in ('f32', 'f64') else 'bits'}{t.bits}"
        is_scalar = not declaration.shape and declaration.lanes == 1
        parameters.append(Parameter(declaration.name, "value", offset, declaration.size, dtype if is_scalar else None))
    name, _ = split_function(demangle(kernel.name))
    bounds = kernel.directives
    x, y, z, *_ = [*bounds.get("reqntid", []), 1, 1, 1]
    threads = bounds.get("reqntid") or bounds.get("maxntid")
    return Signature(
        name,
        tuple(parameters),
        aliases=() if name == kernel.name else (kernel.name,),
        block=(x, y, z) if "reqntid" in bounds else None,
        max_threads=math.prod(threads) if threads else None,
        min_blocks=bounds["minnctapersm"][0] if "minnctapersm" in bounds else None,
        max_registers=bounds["maxnreg"][0] if "maxnreg" in bounds else None,
    )


def _name_overloads(module: Module) -> None:
    """Kernels that share a name are told apart by their parameters: "fill(int*)" and "fill(float*)"."""
    counts = Counter(function.signature.name for function in module.functions.values() if function.signature)
    for function in module.functions.values():
        if function.signature and counts[function.signature.name] > 1:
            name, types = split_function(demangle(function.name))
            if types is not None:
                function.signature = replace(function.signature, name=f"{name}({', '.join(types)})")
