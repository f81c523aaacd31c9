"""GLSL through glslang."""

import re

from glassgpu.errors import CompileError
from glassgpu.frontends.shaders import compilers, worker
from glassgpu.frontends.shaders.includes import Gathered
from glassgpu.frontends.shaders.opengl import as_vulkan
from glassgpu.frontends.source import Source
from glassgpu.frontends.spirv import translate_binaries
from glassgpu.frontends.spirv.binary import Binary
from glassgpu.frontends.spirv.resources import INITIAL_PREFIX
from glassgpu.ir.program import Module

_FILE = "shader"
_ERROR = re.compile(rf"^ERROR: (?:{_FILE}:(\d+): )?(?:'(?:#error)?' : )?(.*)", re.MULTILINE)
_AFTERMATH = re.compile(r"compilation terminated|compilation errors|missing #endif")


def _error(log: str, gathered: Gathered, source: Source) -> CompileError:
    """The first error gives the place, and the others follow with theirs."""
    errors = [
        (gathered.locate(int(line)) if line else (source.name,), " ".join(words.replace(INITIAL_PREFIX, "").split()))
        for line, words in _ERROR.findall(log)
    ]
    (place, message), *others = errors or [((source.name,), log.strip())]
    lines = [str(CompileError(words, *other)) for other, words in others if not _AFTERMATH.search(words)]
    return CompileError("\n".join([message, *lines]), *place)


def translate(source: Source) -> Module:
    gathered = Gathered(source)
    text = as_vulkan("\n".join(gathered.lines)) + "\n"
    request = _FILE, text.encode(errors="replace"), worker.COMPUTE_STAGE
    (data, log), _ = compilers.call(source.name, worker.compile_glsl, *request)
    if not data:
        raise _error(log, gathered, source)
    module = translate_binaries([Binary(data, lambda _, line: gathered.locate(line))], source)
    module.sources = gathered.files
    return module
