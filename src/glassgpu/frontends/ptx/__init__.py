"""PTX to IR."""

from glassgpu.frontends.ptx.lines import SourceFiles
from glassgpu.frontends.ptx.module import translate_module
from glassgpu.frontends.source import Source
from glassgpu.ir.program import Module


def translate(source: Source) -> Module:
    return translate_module(source, SourceFiles(source.folder))
