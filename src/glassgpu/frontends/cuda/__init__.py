"""CUDA C++ to IR, by way of NVRTC and PTX."""

from dataclasses import replace

from glassgpu.frontends.cuda import declarations
from glassgpu.frontends.cuda.compiler import Compiler
from glassgpu.frontends.ptx.module import translate_module
from glassgpu.frontends.source import Source
from glassgpu.ir.program import Module


def translate(source: Source) -> Module:
    compiler = Compiler(source)
    compilation = compiler.compile(declarations.guess_probes(source.text))
    ptx = declarations.without_clutter(compilation.ptx or "")
    module = translate_module(replace(source, name=f"{source.name}.ptx", text=ptx), compiler.files)
    needed = declarations.needed_probes(module, ptx)
    if not compilation.lowered.keys() >= set(needed):
        compilation = compiler.compile(needed)
    declarations.describe(module, compilation.lowered)
    return module
