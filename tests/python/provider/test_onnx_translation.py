"""What the backend tests leave out: free dimensions, and operators that exporters take apart."""

import numpy as np
import onnx_provider
import pytest
import tilewright
import torch
from onnx_sessions import (
    assert_close,
    left_to_the_cpu,
    on_cpu,
    on_tilewright,
    parse,
    partitions,
    random,
)
from torch import nn

CONSTANTS = {
    "zero": np.array(0),
    "one": np.array(1),
    "five": np.array(5),
    "six": np.array(6),
    "seven": np.array(7),
    "at0": np.array([0]),
    "at1": np.array([1]),
    "at2": np.array([2]),
    "at3": np.array([3]),
    "back": np.array([-1]),
    "far": np.array([-99]),
    "counting": np.arange(6),
    "scattered": np.array([5, 0, 1, -2]),
    "shorter": np.array([0, 0, 3, 3]),
    "twice": np.array([1, 1, 2, 2], np.float32),
    "half_more": np.array([1, 1, 1.5, 1], np.float32),
    "eighth_more": np.array([1, 1, 1.125, 2], np.float32),
    "margins": np.array([0, 0, 1, 2, 0, 0, 2, 1]),
    "w": random(6, 3, 3, 2),
    "gain": random(6),
}
STRIDED = """n = Shape <end = 1> (x) count = Squeeze (n) r = Range (zero, count, one)
    rows = Mul (r, {}) column = Unsqueeze (rows, at1) at = Add (column, counting)
    flat = Reshape (x, back) y = Gather (flat, at)"""
# Each is the body of a model from x [n, 6, h, w] to y.
BODIES = [
    'y = Conv <auto_pad = "SAME_LOWER", strides = [2, 3], group = 2> (x, w)',
    'y = ConvTranspose <auto_pad = "SAME_UPPER", strides = [2, 2]> (x, w)',
    "y = ConvTranspose <pads = [1, 0, 0, 1], strides = [2, 3], output_padding = [1, 2]> (x, w)",
    'y = MaxPool <auto_pad = "SAME_UPPER", kernel_shape = [3, 2], strides = [2, 2]> (x)',
    "y = AveragePool <kernel_shape = [3, 2], strides = [2, 2], ceil_mode = 1> (x)",
    "top, y = MaxPool <kernel_shape = [2, 2], storage_order = 1> (x)",
    "y = LRN <size = 3, alpha = 0.5> (x)",
    "y = InstanceNormalization (x, gain, gain)",
    'y = Resize <mode = "linear"> (x, "", half_more)',
    'y = Resize (x, "", twice)',
    's = Shape (x) sizes = Sub (s, shorter) y = Resize <mode = "linear",'
    ' coordinate_transformation_mode = "pytorch_half_pixel"> (x, "", "", sizes)',
    'y = Pad <mode = "reflect"> (x, margins)',
    "y = Slice (x, back, far, at2, back)",
    "y = Gather <axis = 1> (x, scattered)",
    "s = Shape (x) h = Gather (s, at2) at = Sub (h, five) y = Gather <axis = 2> (x, at)",
    STRIDED.format("six"),
    "a, y = Split <axis = 3, num_outputs = 2> (x)",
    "s = Shape (x) c = ConstantOfShape (s) y = Concat <axis = 2> (x, c)",
    "y = ArgMax <axis = 2, select_last_index = 1> (x)",
    "y = CumSum <reverse = 1, exclusive = 1> (x, at3)",
    "y = Trilu (x)",
    "count = Size (x) real = Cast <to = 1> (count) y = Div (x, real)",
    "t = Transpose <perm = [0, 1, 3, 2]> (x) y = MatMul (x, t)",
]


def model_of(body):
    dtype = "int64" if "Arg" in body or "top," in body else "float"
    used = {name: each for name, each in CONSTANTS.items() if name in body}
    return parse(f"net (float[n, 6, rows, columns] x) => ({dtype}[] y) {{ {body} }}", **used)


@pytest.mark.parametrize("body", BODIES)
def test_free_dimensions(body):
    model = model_of(body)
    session, reference = on_tilewright(model), on_cpu(model)
    assert (len(partitions(session)), left_to_the_cpu(session)) == (1, [])
    for shape in ((2, 6, 5, 4), (1, 6, 4, 7)):
        feed = {"x": random(*shape)}
        assert_close(session.run(None, feed), reference.run(None, feed))


def test_indices_with_gaps_are_not_taken_for_a_range():
    model, feed = model_of(STRIDED.format("seven")), {"x": random(2, 6, 5, 4)}
    session = on_tilewright(model)
    assert "Gather" in left_to_the_cpu(session)
    assert_close(session.run(None, feed), on_cpu(model).run(None, feed))


def test_an_axis_that_keeps_its_extent_is_still_stretched():
    model = model_of('y = Resize <mode = "linear"> (x, "", eighth_more)')
    rows = np.arange(5, dtype=np.float32)[:, None]
    result = on_tilewright(model).run(None, {"x": np.tile(rows, (1, 6, 1, 2))})
    assert_close(result, [np.tile(np.maximum((rows + 0.5) / 1.125 - 0.5, 0), (1, 6, 1, 4))])


def test_an_average_counts_uneven_pads():
    body = "y = AveragePool <kernel_shape = [1, 3], pads = [0, 2, 0, 1], count_include_pad = 1> (x)"
    session = on_tilewright(model_of(body))
    assert left_to_the_cpu(session) == []
    result = session.run(None, {"x": np.full((1, 6, 1, 3), 3, np.float32)})
    assert_close(result, [np.tile(np.float32([1, 2, 3, 2]), (1, 6, 1, 1))])


@pytest.mark.parametrize(("rows", "left"), [(10, []), (11, ["ConvTranspose"])])
def test_an_output_shape_may_add_less_than_a_stride(rows, left):
    node = f"y = ConvTranspose <strides = [2, 1], output_shape = [{rows}, 5]> (x, w)"
    model = parse(f"net (float[n, 6, 4, 4] x) => (float[] y) {{ {node} }}", w=CONSTANTS["w"])
    assert left_to_the_cpu(on_tilewright(model)) == left


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.qkv, self.out = nn.LayerNorm(8), nn.Linear(8, 24), nn.Linear(8, 8)

    def forward(self, x):
        q, k, v = self.qkv(self.norm(x.flatten(2).mT)).unsqueeze(1).chunk(3, -1)
        return self.out(nn.functional.scaled_dot_product_attention(q, k, v)[:, 0])


def test_an_exported_model_has_the_steps_that_it_has_from_pytorch(tmp_path):
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Hardswish(), nn.Conv2d(8, 8, 1), nn.ReLU6()]
    layers += [nn.GroupNorm(2, 8), nn.SiLU(), Attention(), nn.GELU()]
    model, x = nn.Sequential(*layers).eval(), torch.randn(2, 3, 6, 6)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += torch.rand_like(parameter) / 8
        onnx_provider.export(model, x, tmp_path / "net.onnx", free_batch=True)
        session = on_tilewright(tmp_path / "net.onnx", save=tmp_path / "net.safetensors")
        assert_close(session.run(None, {"x": x.numpy()}), [model(x).numpy()])

    def operators(network):
        return [str(step.problem).split()[0] for step in network.plan(x).steps]

    from_onnx = tilewright.load(tmp_path / "net.safetensors")
    assert operators(from_onnx) == operators(tilewright.torch.to_network(model, (x,)))
