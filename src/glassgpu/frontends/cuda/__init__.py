"""CUDA C++ to IR, by way of NVRTC and PTX."""

import os
from dataclasses import replace

from glassgpu.errors import CompileError
from glassgpu.frontends.cuda import nvrtc
from glassgpu.frontends.ptx.lines import SourceFiles
from glassgpu.frontends.ptx.module import translate_module
from glassgpu.frontends.source import Source
from glassgpu.ir.program import Module


def translate(source: Source) -> Module:
    options = ["-arch=compute_86", "-lineinfo", *(f"-I{folder}" for folder in nvrtc.include_folders())]
    options += [f"-D{name}={value}" for name, value in source.defines.items()]
    result = nvrtc.compile_program(source.name, source.text, {}, options, [])
    if result.ptx is None:
        raise CompileError(result.log)
    files = SourceFiles(source.folder, {os.path.abspath(source.name): (source.name, source.text)})
    return translate_module(replace(source, name=f"{source.name}.ptx", text=result.ptx), files)
