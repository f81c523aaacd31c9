"""What the tests of the shader front ends share."""

import shutil
import subprocess

import harness
import numpy as np

SUBGROUP_FEATURES = ("vote", "ballot", "shuffle", "shuffle_relative", "arithmetic", "clustered", "quad", "rotate")
EXTENSIONS = (
    "EXT_shader_explicit_arithmetic_types",
    "EXT_scalar_block_layout",
    "EXT_shader_subgroup_extended_types_int8",
    "EXT_shader_subgroup_extended_types_int64",
    "EXT_shader_subgroup_extended_types_float16",
    *(f"KHR_shader_subgroup_{name}" for name in SUBGROUP_FEATURES),
)
HEADER = "#version 460\n" + "".join(f"#extension GL_{name} : require\n" for name in EXTENSIONS)
TYPE_NAMES = {name: f"{name}_t" for name in ["int8", "uint8", "int16", "uint16", "int64", "uint64", "float16"]}
TYPE_NAMES |= {"int32": "int", "uint32": "uint", "float32": "float", "float64": "double"}


def type_name(array):
    """The GLSL type of one row. A matrix is indexed [column, row]."""
    if array.ndim == 1:
        return TYPE_NAMES[array.dtype.name]
    prefix = f"{array.dtype.kind}{8 * array.itemsize}"
    return f"{prefix}vec{array.shape[1]}" if array.ndim == 2 else f"{prefix}mat{array.shape[1]}x{array.shape[2]}"


def run_glsl(body, declarations="", *, threads, wave_width=32, **arrays):
    """Runs statements in threads `i`, with each array as a buffer of the same name."""
    buffers = "".join(
        f"layout(scalar) buffer Block_{name} {{ {type_name(array)} {name}[]; }};\n" for name, array in arrays.items()
    )
    main = f"void main() {{ uint i = gl_GlobalInvocationID.x;\n{body}\n}}"
    source = f"{HEADER}layout(local_size_x = {threads}) in;\n{buffers}{declarations}\n{main}"
    module = harness.translate(source, "glsl", wave_width=wave_width)
    harness.run(module, *arrays.values(), wave_width=wave_width)
    return module


def evaluate(expression, like, *operands):
    """An expression in the rows x, y, z and w of the operands. The result has the shape and type of `like`."""
    result = np.zeros(like.shape, like.dtype)
    arrays = {f"{name}s": np.ascontiguousarray(operand) for name, operand in zip("xyzw", operands, strict=False)}
    loads = "".join(f"{type_name(array)} {name[0]} = {name}[i]; " for name, array in arrays.items())
    run_glsl(f"{loads}result[i] = {expression};", threads=len(result), result=result, **arrays)
    return result


def assemble(text, version="1.5"):
    if not shutil.which("spirv-as"):
        harness.missing("spirv-as is not installed")
    command = ["spirv-as", "--target-env", f"spv{version}", "-o", "-", "-"]
    return subprocess.run(command, input=text.encode(), stdout=subprocess.PIPE, check=True).stdout


def parameters(module, kernel="main"):
    return module.functions[kernel].signature.parameters


def operations(module):
    return [i.operation.name for function in module.functions.values() for i in function.instructions()]


def uniform_block(parameter, **values):
    """Fills a block by its members' descriptions, as the driver does."""
    data = np.frombuffer(parameter.initial.ljust(parameter.size, b"\0"), np.uint8).copy()
    members = {member.name: member for member in parameter.members}
    for name, value in values.items():
        member = members[name]
        np.ndarray(member.shape, member.dtype, data, member.offset, member.strides)[...] = value
    return data
