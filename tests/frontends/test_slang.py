"""What Slang adds to HLSL."""

import harness
import numpy as np
import pytest
from frontends.shader_tools import parameters, uniform_block

from glassgpu.errors import CompileError


def test_modules_generics_and_derivatives(tmp_path):
    (tmp_path / "shapes.slang").write_text("""
    interface IShape { float area(); }
    struct Square : IShape { float side; float area() { return side * side; } }
    float twice<T : IShape>(T shape) { return 2 * shape.area(); }""")
    source = """import shapes;
    [Differentiable] float cube(float x) { return x * x * x; }
    [shader("compute")] [numthreads(4, 1, 1)]
    void computeMain(uint3 id : SV_DispatchThreadID, RWStructuredBuffer<float> r) {
        let square = Square(r[id.x]);
        r[id.x] = twice(square) + fwd_diff(cube)(diffPair(square.side, 1.0)).d;
    }"""
    module, x = harness.translate(source, "slang", folder=tmp_path), np.arange(4, dtype=np.float32)
    harness.run(module, x, kernel="computeMain")
    assert x.tolist() == [0, 5, 20, 45]
    assert "shapes.slang" in module.sources


def test_parameter_blocks_and_specialization():
    source = """
    struct Layer { float gain; StructuredBuffer<float> weights; }
    ParameterBlock<Layer> layer; RWStructuredBuffer<float> r;
    [vk::constant_id(4)] const int PICK = 0;
    [numthreads(1, 1, 1)] void main() { r[0] = layer.weights[PICK] * layer.gain; }"""
    module, result = harness.translate(source, "slang", specialization={"PICK": 2}), np.zeros(1, np.float32)
    by_name = {parameter.name: parameter for parameter in parameters(module)}
    assert list(by_name) == ["layer", "layer.weights", "r"]
    harness.run(module, uniform_block(by_name["layer"], gain=3), np.arange(4, dtype=np.float32), result)
    assert result[0] == 6


def test_printf():
    source = '[numthreads(1, 1, 1)] void main() { printf("%s %d %.2f\\n", "got", -3, 0.5); }'
    assert harness.run(harness.translate(source, "slang")) == "got -3 0.50\n"


def test_recursion_is_refused():
    source = """RWStructuredBuffer<int> r; int f(int n) { return n > 0 ? f(n - 1) + n : 0; }
    [numthreads(1, 1, 1)] void main() { r[0] = f(r[0]); }"""
    with pytest.raises(CompileError, match=r"test\.slang:1: .*recursion"):
        harness.translate(source, "slang")
