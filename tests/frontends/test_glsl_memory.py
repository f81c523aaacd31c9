"""Layouts, variables, atomics and control flow in GLSL."""

import harness
import numpy as np
import pytest
from frontends.shader_tools import HEADER, operations, parameters, run_glsl, uniform_block

from glassgpu.ir.interface import LAUNCH_BANK

FIELDS = "float a; vec3 b; float c[2]; mat2x3 d; layout(row_major) mat2x3 e; Pair f[2]; float rest[];"
# The word at which each scalar lies, in the order of declaration, by the rules of each layout.
LAYOUTS = {
    "std140": [0, 4, 5, 6, 8, 12, 16, 17, 18, 20, 21, 22, 24, 28, 32, 25, 29, 33, 36, 38, 39, 40, 42, 43, 44, 48],
    "std430": [0, 4, 5, 6, 7, 8, 12, 13, 14, 16, 17, 18, 20, 22, 24, 21, 23, 25, 26, 28, 29, 30, 32, 33, 34, 35],
    "scalar": [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 16, 13, 15, 17, 18, 19, 20, 21, 22, 23, 24, 25],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_buffer_layouts(layout):
    source = f"""{HEADER}struct Pair {{ float p; vec2 q; }};
    layout({layout}) buffer Block {{ {FIELDS} }};
    void main() {{
        a = 1; b = vec3(2, 3, 4); c = float[](5, 6); d = mat2x3(7, 8, 9, 10, 11, 12);
        int one = int(a);
        e[0] = vec3(13, 14, 15); e[one] = d[one] + 6;
        f = Pair[](Pair(19, vec2(20, 21)), Pair(22, vec2(23, 24)));
        rest[0] = e[one][2] + 7; rest[one] = rest.length() + 24;
    }}"""
    words = LAYOUTS[layout]
    data = np.zeros(2 * words[-1] - words[-2], np.float32)
    expected = data.copy()
    expected[words] = np.arange(1, 27)
    module = harness.translate(source, "glsl")
    harness.run(module, data)
    np.testing.assert_array_equal(data, expected)
    assert (parameters(module)[0].size, parameters(module)[0].dtype) == (4 * words[-2], None)


def test_uniform_members_and_push_constants():
    source = """#version 460
    struct Light { vec3 color; float weights[2]; };
    layout(push_constant) uniform Push { int pick; double scale; } push;
    layout(binding = 1) uniform Scene { bool on; Light lights[2]; mat2x3 m; layout(row_major) mat2x3 r[2]; };
    layout(binding = 0) buffer Out { vec4 result[]; };
    void main() {
        Light light = lights[push.pick];
        result[0] = vec4(light.color, light.weights[push.pick]) * float(push.scale);
        result[1] = vec4(m * vec2(1, 10), on);
        result[2] = vec4(r[push.pick] * vec2(1, 10), 0);
    }"""
    module = harness.translate(source, "glsl")
    _, scene, push = parameters(module)
    m, result = np.arange(6).reshape(3, 2), np.zeros((3, 4), np.float32)
    lights = {"lights[1].color": (1, 2, 3), "lights[1].weights": (0, 4)}
    blocks = uniform_block(scene, on=True, m=m, r=[m, -m], **lights), uniform_block(push, pick=1, scale=2)
    harness.run(module, result, *blocks)
    np.testing.assert_array_equal(result, [[2, 4, 6, 8], [*m @ (1, 10), 1], [*-m @ (1, 10), 0]])


def test_accesses_are_as_wide_as_the_layout_proves():
    source = f"""{HEADER}
    restrict readonly buffer A {{ vec4 a[]; }};
    layout(scalar) readonly buffer B {{ vec3 b[]; }};
    coherent buffer C {{ float skip; f16vec4 c[]; }};
    void main() {{ uint i = gl_GlobalInvocationID.x; c[i] = f16vec4(a[i] + b[i].xyzx); }}"""
    module = harness.translate(source, "glsl")
    a, b, c = np.arange(8, dtype=np.float32), np.arange(6, dtype=np.float32), np.zeros(12, np.float16)
    harness.run(module, a, b, c, grid=2)
    assert c[4:].tolist() == [0, 2, 4, 3, 7, 9, 11, 10]
    accesses = {name for name in operations(module) if "global" in name}
    assert accesses == {"ld.global.b128.nc", "ld.global.b32", "st.global.b64.strong"}


def test_arrays_of_blocks():
    source = """#version 460
    layout(binding = 0) buffer Row { int values[]; } rows[2][2];
    layout(binding = 1) uniform Step { int size; } steps[2];
    void main() {
        uint g = gl_WorkGroupID.x;
        rows[g / 2][g % 2].values[0] = steps[g % 2].size + rows[g / 2][g % 2].values.length() + steps[1].size;
    }"""
    module = harness.translate(source, "glsl")
    rows = [np.zeros(length, np.int32) for length in (1, 2, 3, 4)]
    harness.run(module, *rows, np.array([10], np.int32), np.array([200], np.int32), grid=4)
    assert [row[0] for row in rows] == [211, 402, 213, 404]
    assert [p.name for p in parameters(module)][2:5] == ["rows[1][0]", "rows[1][1]", "steps[0]"]


def test_views_of_one_binding_are_one_parameter():
    source = """#version 460
    layout(binding = 0) buffer Floats { float floats[]; };
    layout(binding = 0) buffer Words { uint words[]; };
    void main() { floats[0] = 1; words[1] = 7; }"""
    module, data = harness.translate(source, "glsl"), np.zeros(2, np.uint32)
    harness.run(module, data)
    assert data.tolist() == [0x3F800000, 7]
    assert parameters(module)[0].dtype is None


def test_buffer_device_addresses():
    source = """#version 460
    #extension GL_EXT_buffer_reference2 : require
    #extension GL_EXT_buffer_reference_uvec2 : require
    layout(buffer_reference) buffer Node;
    layout(buffer_reference, buffer_reference_align = 16) buffer Node { Node next; int count; vec4 value; };
    buffer Heap { float heap[]; };
    layout(push_constant) uniform Push { Node first; };
    void main() {
        first.next = first + 2; first.next.next = first.next - 1; first[1].next = Node(uvec2(0));
        vec4 total = vec4(0);
        for (Node n = first; uvec2(n) != uvec2(0); n = n.next) { n.value = total += n.value; atomicAdd(n.count, 1); }
    }"""
    module, nodes = harness.translate(source, "glsl"), np.zeros((3, 8), np.float32)
    heap, push = parameters(module)
    # The harness does not tell addresses, so the kernel reads the heap's where it would read the pushed one.
    for load in (i for i in module.functions["main"].instructions() if i.bank == push.bank):
        load.bank, load.offset = LAUNCH_BANK, heap.offset + load.offset
    nodes[:, 4:] = [[1], [10], [100]]
    harness.run(module, nodes, uniform_block(push))
    assert nodes[:, 7].tolist() == [1, 111, 101]
    assert nodes.view(np.int32)[:, 2].tolist() == [1, 1, 1]
    assert "ld.global.b128" in operations(module)


def test_sorting_a_private_array():
    x = np.random.default_rng(0).random(8 * 6, np.float32)
    expected = np.sort(x.reshape(8, 6)).ravel()
    body = """float v[6]; for (int k = 0; k < 6; k++) v[k] = x[6 * i + k];
    for (int j = 1; j < 6; j++)
        for (int k = j; k > 0 && v[k - 1] > v[k]; k--) { float t = v[k]; v[k] = v[k - 1]; v[k - 1] = t; }
    for (int k = 0; k < 6; k++) x[6 * i + k] = v[k];"""
    run_glsl(body, threads=8, x=x)
    np.testing.assert_array_equal(x, expected)


def test_dynamically_indexed_variables():
    declarations = """
    const int squares[8] = int[](0, 1, 4, 9, 16, 25, 36, 49);
    struct Cell { bool on; ivec2 v; };
    Cell cells[6];
    void bump(inout int list[9], uint at) { list[at] += 100; }"""
    body = """
    int list[9]; for (int k = 0; k < 9; k++) list[k] = k;
    bump(list, i);
    ivec4 v = ivec4(1, 2, 3, 4); v[i % 4] = -1;
    mat3 m = mat3(0); m[i % 3][i % 2] = 5;
    for (int k = 0; k < 6; k++) cells[k] = Cell(k == i, ivec2(k, squares[k]));
    r[i] = ivec4(list[3], v[(i + 1) % 4] * 10 + v.y, m[1][1], cells[4].on ? -7 : cells[i % 6].v[i % 2] + squares[i]);"""
    result = np.zeros((8, 4), np.int32)
    module = run_glsl(body, declarations, threads=8, r=result)
    for i, row in enumerate(result.tolist()):
        last = -7 if i == 4 else (i % 6) ** (1 + i % 2) + i * i
        assert row == [3 + 100 * (i == 3), ((i + 1) % 4 + 1) * 10 + (-1 if i % 4 == 1 else 2), 5 * (i % 6 == 1), last]
    assert [variable.size for variable in module.variables] == [32]  # the squares lie in constant memory, once


def test_small_variables_stay_out_of_memory():
    result = np.zeros(4, np.int32)
    module = run_glsl("int a[40]; a[39] = 5; ivec4 v = ivec4(a[39], 6, 7, 8); r[i] = v[i];", threads=4, r=result)
    assert result.tolist() == [5, 6, 7, 8]
    assert not module.functions["main"].locals


def test_shared_memory_and_barriers():
    x, total = np.arange(96, dtype=np.float32), np.zeros(1, np.float32)
    body = """
    sums[i] = x[i]; barrier();
    for (uint step = 64; step > 0; step /= 2) { if (i < step && i + step < 96) sums[i] += sums[i + step]; barrier(); }
    if (i == 0) total[0] = sums[0];"""
    module = run_glsl(body, "shared float sums[96];", threads=96, x=x, total=total)
    assert total[0] == x.sum()
    assert not any(name.startswith("membar") for name in operations(module))


def test_shared_memory_with_an_initialiser():
    result = np.zeros(4, np.int32)
    declarations = "#extension GL_EXT_null_initializer : require\nshared int counts[9] = {};"
    module = run_glsl("atomicAdd(counts[8], 2); barrier(); r[i] = counts[8];", declarations, threads=4, r=result)
    assert result.tolist() == [8] * 4
    assert "st.shared.b32" in operations(module)


def test_built_in_positions():
    source = """#version 460
    layout(local_size_x = 2, local_size_y = 3, local_size_z = 2) in;
    buffer Out { uvec4 r[]; };
    void main() {
        uvec3 size = gl_NumWorkGroups * gl_WorkGroupSize, at = gl_GlobalInvocationID;
        uvec3 again = gl_WorkGroupID * gl_WorkGroupSize + gl_LocalInvocationID;
        r[(at.z * size.y + at.y) * size.x + at.x] = uvec4(again, gl_LocalInvocationIndex);
    }"""
    result = np.zeros((4, 3, 6, 4), np.uint32)
    harness.run(harness.translate(source, "glsl"), result, grid=(3, 1, 2))
    z, y, x = np.indices((4, 3, 6))
    np.testing.assert_array_equal(result, np.stack([x, y, z, z % 2 * 6 + y * 2 + x % 2], axis=-1))


ATOMICS = "".join(
    f"#extension GL_{name} : require\n"
    for name in ("KHR_memory_scope_semantics", "EXT_shader_atomic_int64", "EXT_shader_atomic_float")
)
ATOMICS += "#extension GL_EXT_shader_atomic_float2 : require\n"


@pytest.mark.parametrize("space", ("cells", "tile"))
@pytest.mark.parametrize("dtype", ("int32", "uint32", "int64", "uint64", "float16", "float32", "float64"))
def test_atomics(dtype, space):
    x = np.array([5, -3, 7, 2, -9, 4, 6, 1]).astype(dtype)
    ufuncs = {"Add": np.add, "Min": np.minimum, "Max": np.maximum}
    if "int" in dtype:
        ufuncs |= {"And": np.bitwise_and, "Or": np.bitwise_or, "Xor": np.bitwise_xor}
    cells, old = np.full(8, 3, dtype), np.zeros(8, dtype)
    body = "".join(f"atomic{name}({space}[{place}], x[i]);" for place, name in enumerate(ufuncs))
    body += f"old[i] = atomicExchange({space}[7], x[i]);"
    if space == "tile":
        body = f"tile[i] = cells[i]; barrier(); {body} barrier(); cells[i] = tile[i];"
    run_glsl(body, f"{ATOMICS}shared {dtype}_t tile[8];", threads=8, x=x, cells=cells, old=old)
    assert cells[: len(ufuncs)].tolist() == [ufunc.reduce(x, initial=3, dtype=dtype) for ufunc in ufuncs.values()]
    assert sorted([*old, cells[7]]) == sorted([*x, 3])


def test_memory_semantics_become_fences():
    cells = np.array([4, 0], np.uint32)
    scope = "gl_ScopeDevice, gl_StorageSemanticsBuffer"
    body = f"""uint v = atomicLoad(c[0], {scope}, gl_SemanticsAcquire);
               atomicStore(c[1], v + 1, {scope}, gl_SemanticsRelease); memoryBarrierShared();"""
    module = run_glsl(body, ATOMICS, threads=1, c=cells)
    assert cells.tolist() == [4, 5]
    ordered = [name for name in operations(module) if "membar" in name or "global" in name]
    assert ordered == ["ld.global.b32.strong", "membar.gpu", "membar.gpu", "st.global.b32.strong", "membar.cta"]


def test_control_flow():
    declarations = """
    int steps(int n, out int peak) {
        peak = n;
        for (int count = 0;; count++) {
            if (n == 1) return count;
            n = n % 2 == 0 ? n / 2 : 3 * n + 1;
            if (n < peak) continue;
            peak = n;
        }
    }"""
    body = """
    if (i == 0) return;
    int peak, extra = 0, count = steps(int(i), peak);
    switch (i) { case 1: case 2: extra += 1; case 3: extra += 10; break; default: extra += 100; case 7: extra += 1000; }
    do extra++; while (i == 3 && extra < 14);
    r[i] = ivec3(steps(int(i), count), peak, extra);"""
    result = np.zeros((8, 3), np.int32)
    run_glsl(body, declarations, threads=8, r=result)
    assert result.T.tolist() == [
        [0, 0, 1, 7, 2, 5, 8, 16],
        [0, 1, 2, 16, 4, 16, 16, 52],
        [0, 12, 12, 14, 1101, 1101, 1101, 1001],
    ]


def test_clocks_go_forward():
    times = np.zeros(4, np.uint64)
    extensions = "#extension GL_ARB_shader_clock : require\n#extension GL_EXT_shader_realtime_clock : require"
    body = """t[0] = clockARB(); t[2] = clockRealtimeEXT();
              for (int k = 0; k < 9 + t[1]; k++) t[3] += k;
              t[1] = packUint2x32(clock2x32ARB()); t[3] = clockRealtimeEXT();"""
    run_glsl(body, extensions, threads=1, t=times)
    assert times[0] < times[1] and times[2] < times[3]


def test_debug_printf():
    source = f"""{HEADER}#extension GL_EXT_debug_printf : require
    void main() {{ debugPrintfEXT("%d%% of %.1v2f, uniform %x; %lu\\n", -5, vec2(1, 2.5), 255u, 1ul << 40); }}"""
    assert harness.run(harness.translate(source, "glsl")) == f"-5% of 1.0, 2.5, uniform ff; {1 << 40}\n"
