"""Nodes with random attributes, against the CPU provider. TILEWRIGHT_TEST_DRAWS sets how many."""

import os
import random as draws

import numpy as np
import pytest
from onnx_sessions import IS_RECENT, assert_close, on_cpu, on_tilewright, onnx, partitions, random

DRAWS = int(os.environ.get("TILEWRIGHT_TEST_DRAWS", "6"))


def integers(draw, count, least, most):
    return [draw.randint(least, most) for _ in range(count)]


def window(draw, axes):
    kernel = integers(draw, axes, 1, 3)
    attributes = {"kernel_shape": kernel, "strides": integers(draw, axes, 1, 3)}
    if draw.random() < 0.3:
        attributes["dilations"] = integers(draw, axes, 1, 2)
    if draw.random() < 0.4:
        return attributes | {"auto_pad": draw.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    return attributes | {"pads": [draw.randrange(size) for size in kernel * 2]}


def convolution(draw, shape):
    attributes = window(draw, len(shape) - 2) | {"group": draw.choice([1, shape[1]])}
    weight = random(2 * shape[1], shape[1] // attributes["group"], *attributes["kernel_shape"])
    return "Conv", [weight, random(2 * shape[1])], attributes


def transposed_convolution(draw, shape):
    attributes = window(draw, len(shape) - 2) | {"group": draw.choice([1, shape[1]])}
    strides = attributes["strides"]
    if draw.random() < 0.3:
        attributes["output_padding"] = [draw.randrange(stride) for stride in strides]
    if draw.random() < 0.3:
        pairs = zip(shape[2:], strides, strict=True)
        attributes["output_shape"] = [n * stride + draw.randint(-1, 1) for n, stride in pairs]
    return "ConvTranspose", [random(shape[1], 2, *attributes["kernel_shape"])], attributes


def pool(draw, shape):
    attributes = window(draw, len(shape) - 2) | {"ceil_mode": draw.randint(0, 1)}
    if draw.random() < 0.5:
        return "MaxPool", [], attributes
    pads, axes = attributes.get("pads"), len(shape) - 2
    # An older CPU provider counts an axis's first padding in place of its last.
    may_count = IS_RECENT or (pads is not None and pads[:axes] == pads[axes:])
    return "AveragePool", [], attributes | {"count_include_pad": draw.randint(0, int(may_count))}


def resize(draw, shape):
    attributes = {
        "mode": draw.choice(["nearest", "linear"]),
        "nearest_mode": draw.choice(["floor", "round_prefer_floor", "round_prefer_ceil"]),
        "coordinate_transformation_mode": draw.choice(
            ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
        ),
    }
    if draw.random() < 0.5:
        sizes = [*shape[:2], *integers(draw, len(shape) - 2, 1, 14)]
        return "Resize", [None, None, np.array(sizes)], attributes
    scales = [1, 1, *(draw.choice([0.25, 0.5, 0.6, 1, 1.125, 1.5, 2, 3]) for _ in shape[2:])]
    return "Resize", [None, np.array(scales, np.float32)], attributes


def strided_slice(draw, shape):
    axes = draw.sample(range(-len(shape), 0), 2)
    starts = integers(draw, 2, -9, 9)
    ends = [draw.choice([draw.randint(-9, 9), 2**63 - 1, -(2**63)]) for _ in axes]
    steps = [draw.choice([-2, -1, 1, 1, 3]) for _ in axes]
    return "Slice", [np.array(each) for each in (starts, ends, axes, steps)], {}


def pad(draw, shape):
    mode = draw.choice(["constant", "reflect", "edge", "wrap"])
    pads = [draw.randint(-(mode == "constant"), min(size - 1, 2)) for size in shape * 2]
    return "Pad", [np.array(pads), np.array(1.5, np.float32)], {"mode": mode}


def reduction(draw, shape):
    name = draw.choice(["Sum", "Prod", "Mean", "Max", "Min", "L1", "L2", "LogSumExp", "SumSquare"])
    axes = np.array(draw.sample(range(-len(shape), 0), draw.randint(0, 2)), np.int64)
    return f"Reduce{name}", [axes], {"keepdims": draw.randint(0, 1)}


def model_of(kind, constants, attributes, shape):
    helper = onnx.helper
    names = ["" if each is None else f"c{i}" for i, each in enumerate(constants)]
    graph = helper.make_graph(
        [helper.make_node(kind, ["x", *names], ["y"], **attributes)],
        "draw",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [onnx.numpy_helper.from_array(c, n) for c, n in zip(constants, names, strict=True) if n],
    )
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])


@pytest.mark.parametrize(
    "make", [convolution, transposed_convolution, pool, resize, strided_slice, pad, reduction]
)
def test_a_claimed_node_agrees_with_the_cpu_provider(make):
    served, failures = 0, []
    for seed in range(DRAWS):
        draw = draws.Random(seed)
        shape = [*integers(draw, 2, 2, 3), *integers(draw, draw.randint(1, 3), 5, 8)]
        declared = [draw.choice([size, None]) for size in shape]
        node = make(draw, shape)
        model, feed = model_of(*node, declared), {"x": random(*shape)}
        try:
            expected = on_cpu(model).run(None, feed)
        except Exception:  # ONNX Runtime refuses these attributes
            continue
        try:
            session = on_tilewright(model)
            if partitions(session):
                served += 1
                assert_close(session.run(None, feed), expected)
        except Exception as error:
            constants = [each if each is None or each.ndim < 2 else each.shape for each in node[1]]
            failures.append(f"{seed}: {shape} as {declared}, {node[2]}, {constants}: {error}")
    assert not failures, "\n".join(" ".join(each.split())[:600] for each in failures)
    assert served > 0
