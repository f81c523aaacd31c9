"""Helpers that tests share."""

import os

import pytest

from glassgpu import frontends
from glassgpu.frontends.source import Source
from glassgpu.ir.interpreter import Interpreter


def missing(reason):
    """An outside oracle or sample is not here: skip, but not in CI."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def translate(source, language, **options):
    """Source text, or SPIR-V bytes, as an IR module."""
    content = {"binary": source} if isinstance(source, bytes) else {"text": source}
    return frontends.translate(Source(f"test.{language}", **content, **options), language)


def triple(size):
    return (*(size if isinstance(size, tuple) else (size,)), 1, 1)[:3]


def run(module, *arguments, kernel=None, grid=1, block=1, shared=0, wave_width=32):
    """Runs a kernel of an IR module and returns what it printed.

    There is one argument for each parameter: an array (changed in place; raw bytes for a uniform block) or a NumPy scalar.
    """
    kernels = [f for f in module.functions.values() if f.signature and kernel in (None, f.signature.name)]
    (function,) = kernels
    interpreter = Interpreter(module, wave_width)
    interpreter.launch(function, triple(grid), function.signature.block or triple(block), arguments, shared)
    return interpreter.printed
