"""Rewrites OpenGL's GLSL as Vulkan's, in place, so that every line keeps its number and every #if its effect.

A block without a binding gets one that follows all the others. A loose uniform becomes a block of its own, and the
SPIR-V front end gathers those into one parameter.
"""

import itertools
import re
from collections.abc import Iterator

from glassgpu.frontends.shaders.includes import blanked
from glassgpu.frontends.spirv.resources import INITIAL_PREFIX, LOOSE_PREFIX

_LAST_SET, _FIRST_FREE_BINDING = 62, 0x8000  # glslang allows no higher set
_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|[^\n])*", re.MULTILINE)
_LAYOUT = r"layout\s*\((?:[^()]|\([^()]*\))*\)"
_QUALIFIERS = rf"(?:\s*(?:{_LAYOUT}|\b(?:readonly|writeonly|\w*coherent|volatile|restrict|highp|mediump|lowp)\b))*"
_DECLARATION = re.compile(rf"(?=\w)({_QUALIFIERS})\s*\b(uniform|buffer)\b({_QUALIFIERS})\s*(\w+)\s*(\w+\s*(?=\{{))?")
_PLACED = re.compile(r"\b(binding|push_constant|buffer_reference|shaderRecord\w*)\b", re.IGNORECASE)
_OPAQUE = re.compile(r"(f16|[iu]|[iu]64)?(sampler|image|texture|subpassInput)(\dD|Cube|Buffer|Shadow|MS|$)|atomic_uint")
_DECLARATOR = re.compile(r"\s*((?:\[[^\]]*\]\s*)*)(\w+)\s*((?:\[[^\]]*\]\s*)*)(?:=(.*))?", re.DOTALL)


def as_vulkan(text: str) -> str:
    """`text` has no comments."""
    code = _DIRECTIVE.sub(lambda match: blanked(match[0]), text)
    bindings = itertools.count(_FIRST_FREE_BINDING)
    pieces, done = [], 0
    for match in _DECLARATION.finditer(code):
        if match.start() < done:
            continue
        qualifiers, word = match[1] + match[3], match[4]
        pieces.append(text[done : match.start()])
        done = match.start()
        is_block = code.startswith("{", match.end()) and word != "struct"
        if is_block or _OPAQUE.match(word) or word.startswith("accelerationStructure"):
            follows_macro = code[: match.start()].rstrip()[-1:] not in ";}"  # which may hold a binding
            if not _PLACED.search(qualifiers) and not follows_macro:
                pieces.append(f"layout(set = {_LAST_SET}, binding = {next(bindings)}) ")
        elif match[2] == "uniform":
            body_end = code.find("}", match.end()) + 1 if word == "struct" else match.end(4)
            end = code.find(";", body_end)
            type_name = (match[5] or "").strip() if word == "struct" else word
            blocks = _loose_blocks(type_name, qualifiers, code[body_end:end], bindings)
            if blocks and end > 0:
                definition = code[match.start(4) : body_end] + "; " if word == "struct" else ""
                lines_left = code.count("\n", done, end) - definition.count("\n")
                pieces.append(definition + blocks.replace("\n", " ") + "\n" * lines_left)
                done = end + 1
    return "".join(pieces) + text[done:]


def _split_at_commas(text: str) -> Iterator[str]:
    depth = start = 0
    for place, character in enumerate(text):
        depth += (character in "([{") - (character in ")]}")
        if character == "," and depth == 0:
            yield text[start:place]
            start = place + 1
    yield text[start:]


def _loose_blocks(type_name: str, qualifiers: str, declarators: str, bindings: Iterator[int]) -> str:
    """Nothing if the declaration is malformed, which leaves the complaint to the compiler."""
    blocks, type_sizes = [], ""
    precision = " ".join(re.findall(r"\b(?:highp|mediump|lowp)\b", qualifiers))
    for declarator in _split_at_commas(declarators):
        if not (match := _DECLARATOR.fullmatch(declarator)):
            return ""
        name, initializer, type_sizes = match[2], match[4], type_sizes or match[1]
        sizes, binding = match[3] + type_sizes, next(bindings)
        if initializer is not None:
            initial = INITIAL_PREFIX + name
            blocks.append(f"{type_name} {initial}{sizes} = {initializer};")
            sizes = re.sub(r"^\[\s*\]", f"[{initial}.length()]", sizes)
        member = f"{precision} {type_name} {name}{sizes};"
        blocks.append(f"layout(std140, binding = {binding}) uniform {LOOSE_PREFIX}{binding} {{ {member} }};")
    return " ".join(blocks)
