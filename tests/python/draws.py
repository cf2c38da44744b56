"""Random calls of every operator. A few of them are meant to be refused."""

import math
import random
import re
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "benchmarks"))

import torch
import torch_reference as reference

FLOATING = (torch.float32, torch.float16, torch.bfloat16)
INTEGRAL = (torch.bool, torch.int32, torch.int64)
SPECIAL = (math.nan, math.inf, -math.inf, 0.0, -0.0)
# Magnitudes at which the result is in range, but squares or partial sums are not. They are powers
# of two, so that whole numbers which cancel still do: no f32 sum can match a remainder of rounding.
SCALED = {
    "mean": (2.0**120,),
    "var": (2.0**60,),
    "var_mean": (2.0**60,),
    "std": (2.0**100, 2.0**-100),
    "vector_norm": (2.0**83, 2.0**-83),
}


def calls(names, arguments):
    return tuple(f"{name}({arguments})" for name in names.split())


# Each operation of an expression, on the operands `a`, `b` and `c`.
ON_FLOATS = (
    *calls("exp expm1 log log1p sqrt rsqrt erf sin cos round isnan isinf sigmoid tanh", "a"),
    *calls("silu gelu gelu_tanh hardsigmoid hardswish softplus mish", "a"),
    *calls("leaky_relu elu floor_divide", "a,0.75"),
    *calls("prelu fmod remainder", "a,b"),
    *("pow(abs(a),b)", "pow(a,round(b))", "pow(a,2)", "trunc_divide(a,0.5)"),
    *("mul(add(a,b),c)", "_0:sub(a,b);_0,relu(_0)"),
)
ON_ANY_NUMBERS = (
    *calls("neg abs sign floor ceil trunc relu relu6 logical_not bool f32", "a"),
    *calls("add sub mul div min max logical_and logical_or logical_xor", "a,b"),
    *calls("eq ne lt le gt ge", "a,1"),
    *("a", "clamp(a,-1,2)", "where(gt(c,0),a,b)", "mul(a,0.5)", "add(a,3)"),
)
ON_INTEGERS = (
    *calls("bitwise_and bitwise_or bitwise_xor lt", "a,b"),
    *calls("floor_divide trunc_divide remainder fmod", "a,bitwise_or(b,1)"),
    *("pow(a,3)", "i32(a)", "i64(a)"),
)


class Draw:
    def __init__(self, name, seed, is_tame=False):
        """A tame draw has only finite values of ordinary size."""
        self.name = name
        self.is_tame = is_tame
        self.random = random.Random(f"{name} {seed}")
        self.generator = torch.Generator().manual_seed(self.random.getrandbits(32))
        self.dtype = self.pick(*FLOATING)
        self.parameters = {}
        self.is_integer_fold = False
        if name in (
            "elementwise",
            "interpolate",
            "pad",
            "squeeze_excite",
            "expanded_conv2d",
            "sum_of",
        ):
            self.tensors = getattr(self, name)()
        elif "conv" in name:
            self.tensors = self.convolution()
        elif name in ("matmul", "linear"):
            self.tensors = self.matrix_product()
        elif name == "mean_pooling":
            self.tensors = self.mean_pooling()
        elif name.endswith("_backward"):
            self.tensors = self.pooling_gradient()
        elif "pool" in name:
            self.tensors = self.pooling()
        elif name.endswith("_norm") and name != "vector_norm":
            self.tensors = self.norm()
        else:
            self.tensors = self.reduction()

    def pick(self, *choices):
        return self.random.choice(choices)

    def sometimes(self, chance):
        return self.random.random() < chance

    def maybe(self, name, value, chance=0.5):
        if self.sometimes(chance):
            self.parameters[name] = value

    def per_axis(self, axes, *choices):
        values = [self.pick(*choices) for _ in range(axes)]
        return values if self.sometimes(0.6) else values[0]

    def values(self, count, special):
        if self.is_integer_fold and self.dtype in (torch.int32, torch.int64):
            limits = torch.iinfo(self.dtype)
            low, high = self.pick((-3, 4), (limits.min, limits.max), (limits.max - 4, limits.max))
            x = torch.randint(low, high, (count,), generator=self.generator, dtype=self.dtype)
            return x | 1 if "prod" in self.name else x
        x = torch.randn(count, generator=self.generator)
        style = self.pick("plain", "plain", "ties", "offset")
        if "prod" in self.name:
            x = (1 + 0.02 * x) * torch.randn(count, generator=self.generator).sign()
        elif self.name in ("all", "any", "count_nonzero"):
            x = (3 * x).round() * (x.abs() > self.pick(0, 0.5, 2.5)) + self.pick(0, 0, 9)
        elif style == "ties":
            x = x.round()
        elif style == "offset" and special:
            x = x + self.pick(1, -1) * (8 if self.is_tame else 100)
        if self.is_integer_fold:
            return (4 * x).to(self.dtype)
        if self.is_tame:
            return x.to(self.dtype)
        if self.name in SCALED and self.dtype in (torch.float32, torch.bfloat16):
            x = x * self.pick(1, 1, *SCALED[self.name] * ("dtype" not in self.parameters))
        if special and count and self.dtype.is_floating_point and self.sometimes(0.25):
            subnormal = torch.finfo(self.dtype).smallest_normal / 4
            selects = any(word in self.name for word in ("all", "any", "nonzero", "arg", "max_"))
            for _ in range(self.pick(1, 2, 8)):
                value = self.pick(*SPECIAL, *[subnormal] * selects)
                x[self.random.randrange(count)] = value
        return x.to(self.dtype)

    def tensor(self, shape, special=False):
        """Dense, channels-last, permuted, sliced or broadcast, and perhaps off alignment."""
        order = list(range(len(shape)))
        layout = self.pick("dense", "dense", "channels_last", "permuted")
        if layout == "channels_last" and len(shape) > 2:
            order.append(order.pop(1))
        elif layout == "permuted":
            self.random.shuffle(order)
        strides, size, sliced = [0] * len(shape), 1, self.sometimes(0.25)
        for axis in reversed(order):
            if sliced and self.sometimes(0.15):
                continue
            strides[axis] = size * (self.pick(1, 1, 2) if sliced else 1)
            size = strides[axis] * max(shape[axis], 1) + (self.pick(0, 0, 1, 8) if sliced else 0)
        offset = self.pick(0, 0, 0, 1, 2, 4)
        return self.values(size + offset, special).as_strided(shape, strides, offset)

    def extents(self, axes):
        longest = {1: 300, 2: 24, 3: 10}.get(axes, 5)
        return [
            self.pick(self.random.randint(1, longest), longest // 8 * 8 or 4) for _ in range(axes)
        ]

    def elementwise(self, expression=None):
        expression = expression or self.pick(*ON_FLOATS, *ON_ANY_NUMBERS, *ON_INTEGERS)
        self.parameters["expression"] = expression
        integers = INTEGRAL[1:]
        dtypes = FLOATING + integers * (expression in ON_ANY_NUMBERS)
        shape = [self.pick(1, 2, 3, 8, 16) for _ in range(self.pick(1, 2, 3, 4))]
        tensors = []
        for _ in set(re.findall(r"\b[abc]\b", expression)):
            self.dtype = self.pick(*(integers if expression in ON_INTEGERS else dtypes))
            self.is_integer_fold = self.dtype in integers
            own = [self.pick(n, n, 1) for n in shape[self.pick(0, 0, 1) :]] if tensors else shape
            tensors.append(self.tensor(own or [1], special=True))
        return tensors

    def sum_of(self):
        self.parameters["expression"] = self.pick("mul(a,b)", "a,mul(a,sub(b,c))", "sigmoid(a)")
        shape = [self.pick(1, 2, 3, 8, 24) for _ in range(self.pick(1, 2, 3, 4))]
        self.maybe(
            "dim", self.random.sample(range(len(shape)), self.pick(1, len(shape) // 2 + 1)), 0.9
        )
        count = len(set(re.findall(r"\b[abc]\b", self.parameters["expression"])))
        others = [[self.pick(n, n, 1) for n in shape] for _ in range(count - 1)]
        return [self.tensor(each) for each in (shape, *others)]

    def interpolate(self):
        axes = self.pick(1, 2, 2, 3)
        self.maybe("mode", self.pick("nearest_exact", "linear", "linear"), 0.75)
        if self.parameters.get("mode") == "linear":
            self.maybe("align_corners", True)
        if self.sometimes(0.5):
            self.parameters["size"] = self.per_axis(axes, 1, 2, 5, 8, 16, 23)
        else:
            # Just above 1 or 2, PyTorch's nearest depends on which of its kernels runs.
            odd = (1.04, 2.1) if self.parameters.get("mode") == "linear" else (1.6, 2.6)
            self.parameters["scale_factor"] = self.per_axis(axes, 0.5, 1.0, 1.7, 2.0, 3.0, *odd)
        return [self.tensor([self.pick(1, 2), self.pick(1, 3, 8), *self.extents(axes)])]

    def pad(self):
        axes = self.pick(1, 2, 2, 3)
        self.maybe("mode", self.pick("reflect", "replicate", "circular"), 0.7)
        if "mode" not in self.parameters:
            self.dtype = self.pick(*FLOATING, *INTEGRAL)
            self.maybe("value", self.pick(1, -2.5))
        self.parameters["pad"] = [self.pick(0, 1, 1, 2, 3, -1) for _ in range(2 * axes)]
        extents = [extent + 5 for extent in self.extents(axes)]
        return [self.tensor([self.pick(1, 2), self.pick(1, 3, 8), *extents], special=True)]

    def convolution(self):
        onnx, backward = self.name == "onnx_conv", "backward" in self.name
        axes = self.pick(1, 2, 2, 3, 4) if onnx else int(self.name[4])
        groups = self.pick(1, 1, 1, 2, 3, 8)
        widths = (1, 1, 2, 4) if groups > 2 else (1, 3, 5, 7, 8, 16, 32, 40)
        fan_in, fan_out = self.pick(*widths), self.pick(*widths)
        taps = [self.pick(1, 1, 2, 3, 3, 5 if axes < 3 else 2) for _ in range(axes)]
        image = [0 if self.sometimes(0.02) else self.pick(1, 2, 3), groups * fan_in]
        image += [extent + self.pick(0, 4) for extent in self.extents(axes)]
        stride, dilation = self.per_axis(axes, 1, 1, 2, 3), self.per_axis(axes, 1, 1, 1, 2)
        pads = [self.pick(0, 1, 2, 3) for _ in range(2 * axes)]
        if onnx:
            self.parameters = {"strides": stride, "dilations": dilation, "group": groups}
            auto_pad = self.pick("VALID", "SAME_UPPER", "SAME_LOWER")
            self.parameters |= self.pick({"pads": pads}, {"auto_pad": auto_pad})
        else:
            self.parameters = {"stride": stride, "dilation": dilation, "groups": groups}
            other = {"pads": pads} if backward else {"padding": self.pick("valid", "same")}
            self.parameters |= other if self.sometimes(0.3) else {"padding": pads[:axes]}
            if self.parameters.get("padding") == "same" and self.sometimes(0.9):
                self.parameters["stride"] = 1
        self.maybe("allow_tf32", self.sometimes(0.5))
        if "backward_weight" in self.name:
            self.parameters["weight_size"] = [
                groups * fan_out,
                fan_in + self.sometimes(0.02),
                *taps,
            ]
            gradient = [image[0], groups * fan_out, *self.gradient_extents(image, taps)]
            first = self.sometimes(0.1)
            return [self.tensor(gradient[first:]), self.tensor(image[first:])]
        self.maybe("activation", self.pick("relu", "silu", "gelu"), 0.3)
        self.maybe("constant_weight", True, 0.2)

        weight = self.tensor([groups * fan_out, fan_in + self.sometimes(0.02), *taps])
        if backward:
            self.parameters["input_size"] = image
            x = self.tensor([image[0], groups * fan_out, *self.gradient_extents(image, taps)])
        else:
            x = self.tensor(image[1:] if not onnx and self.sometimes(0.1) else image)
        bias = self.tensor([groups * (fan_in if backward else fan_out)])
        return [x, weight, bias if self.sometimes(0.5) else None]

    def matrix_product(self) -> list[torch.Tensor | None]:
        m, n, k = (
            self.pick(1, 3, 8, 16, 21, 40, 72, 0 if self.sometimes(0.2) else 2) for _ in "mnk"
        )
        batch = [self.pick(1, 2, 3) for _ in range(self.pick(0, 1, 1, 2, 3))]

        def operand(rows: int, columns: int, is_batched: bool) -> torch.Tensor:
            axes = batch[self.pick(0, 0, 1) :] if is_batched else []
            leading = [self.pick(extent, extent, 1) for extent in axes]
            if self.sometimes(0.4):
                return self.tensor([*leading, columns, rows]).mT
            return self.tensor([*leading, rows, columns])

        self.maybe("allow_tf32", True, 0.3)
        self.maybe("activation", self.pick("relu", "silu", "gelu"), 0.3)
        self.maybe("constant_weight", True, 0.2)
        x = self.tensor([k]) if self.sometimes(0.1) else operand(m, k, True)
        k += self.sometimes(0.02)
        if self.sometimes(0.1):
            return [x, self.tensor([k])]
        other = operand(k, n, True) if self.name == "matmul" else operand(n, k, False)
        return [x, other, self.tensor([n]) if self.sometimes(0.5) else None]

    def squeeze_excite(self):
        channels, hidden = self.pick(3, 8, 24, 72), self.pick(1, 4, 19)
        shape = [self.pick(1, 2, 3), channels, *self.extents(self.pick(1, 2, 2, 3))]
        self.maybe("hidden", self.pick("silu(acc)", "acc"))
        self.maybe("activation", self.pick("sigmoid", "relu"))
        optional = [[hidden], [channels], shape]
        return [
            self.tensor(shape),
            self.tensor([hidden, channels]) / channels,
            self.tensor([hidden, channels + self.sometimes(0.02)]) / hidden,
            *[self.tensor(each) if self.sometimes(0.6) else None for each in optional],
        ]

    def expanded_conv2d(self):
        channels, hidden = self.pick(3, 8, 24), self.pick(1, 6, 20)
        taps = [self.pick(1, 2, 3, 5), self.pick(1, 3, 4)]
        self.maybe("stride", self.per_axis(2, 1, 2, 3))
        self.maybe("pads", self.per_axis(4, 0, 1, 2))
        self.maybe("hidden", self.pick("sigmoid(acc)", "acc"))
        self.maybe("activation", self.pick("silu", "relu"))
        return [
            self.tensor([self.pick(1, 2, 3), channels, *self.extents(2)]),
            self.tensor([hidden, channels + self.sometimes(0.02)]) / channels,
            self.tensor([hidden, 1, *taps]),
            *[self.tensor([hidden]) if self.sometimes(0.6) else None for _ in range(2)],
        ]

    def gradient_extents(self, image, taps):
        def on_axis(name, axis):
            value = self.parameters[name]
            return value if isinstance(value, int) else value[axis]

        pads = self.parameters.get("pads") or self.parameters["padding"] * 2
        extents = []
        for axis, extent in enumerate(image[2:]):
            padded = extent + sum(pads[axis :: len(taps)])
            reach = (taps[axis] - 1) * on_axis("dilation", axis) + 1
            # An output_padding may leave the last window out, if the dilation is larger.
            lacking = on_axis("dilation", axis) > on_axis("stride", axis) and self.sometimes(0.5)
            extents.append(max((padded - reach) // on_axis("stride", axis) + 1 - lacking, 1))
        return extents

    def pooling(self):
        axes = int(self.name.split("pool")[1][0])
        if self.name.startswith("adaptive"):
            self.parameters["output_size"] = self.pick(1, 7, [self.pick(None, 1, 3, 30), 5])
        else:
            self.parameters["kernel_size"] = self.per_axis(axes, 1, 2, 2, 3, 3, 3, 4, 5)
            self.maybe("stride", self.per_axis(axes, 1, 2, 2, 3), 0.7)
            self.maybe("padding", self.per_axis(axes, 0, 1, 1, 1, 1, 2))
            if "padding" not in self.parameters and "indices" not in self.name:
                self.maybe("pads", [self.pick(0, 0, 1, 1, 2) for _ in range(2 * axes)])
            self.maybe("ceil_mode", True)
            if self.name.startswith("max"):
                self.maybe("dilation", self.per_axis(axes, 1, 2, 3), 0.3)
            else:
                self.maybe("count_include_pad", False)
                self.maybe("divisor_override", self.pick(7, -2), 0.2 * (axes > 1))
        batch = self.pick([], [1], [2], [3], [0] if self.sometimes(0.2) else [2])
        extents = [extent + self.pick(0, 4) for extent in self.extents(axes)]
        return [self.tensor([*batch, self.pick(1, 3, 5, 8, 16), *extents], special=True)]

    def pooling_gradient(self):
        (x,) = self.pooling()
        forward = self.name.removesuffix("_backward")
        if "max" in forward:
            forward += "_with_indices"
            self.parameters.pop("pads", None)
        try:
            values = torch.randn(x.shape, generator=self.generator, dtype=torch.float64)
            y, *indices = reference.exact_results(forward, self.parameters, [values], values.dtype)
            is_valid = y.isfinite().all()  # a window that lies wholly in the padding has no index
        except (RuntimeError, ValueError):
            y, indices, is_valid = x, [x.long()] * ("max" in forward), True
        if not is_valid:
            self.parameters = {}
            return self.pooling_gradient()
        self.parameters["input_size"] = list(x.shape)
        return [self.tensor(list(y.shape)), *indices]

    def mean_pooling(self):
        size = self.pick(32, 64, 96)
        self.parameters = {"chunk_size": size, "accum_dtype": self.pick(*FLOATING)}
        lengths = [self.pick(0, size, self.random.randint(1, 150)) for _ in range(3)] + [1]
        x = self.tensor([self.pick(1, 2), sum(lengths), self.pick(1, 3), self.pick(5, 16)], True)
        if self.sometimes(0.5):
            return [x]
        self.maybe("validate_inputs", True)
        chunks = [[i, j] for i, n in enumerate(lengths) for j in range(math.ceil(n / size))]
        return [x, torch.tensor([0, *lengths]).cumsum(0).int(), torch.tensor(chunks).int()]

    def norm(self) -> list[torch.Tensor | None]:
        spatial = self.extents(self.pick(1, 2, 2, 3))
        shape = [self.pick(1, 2, 3), self.pick(4, 6, 16, 32), *spatial]
        affine = shape[1:2]
        if self.name in ("layer_norm", "rms_norm"):
            affine = self.parameters["normalized_shape"] = shape[-self.pick(1, 1, 2) :]
        elif self.name == "group_norm":
            self.parameters["num_groups"] = self.pick(1, 2, 2, 4, shape[1])
        self.maybe("eps", self.pick(1e-6, 1e-3, 0.5))
        others = [
            self.tensor(affine) if self.sometimes(0.7) else None
            for _ in range(1 if self.name == "rms_norm" else 2)
        ]
        if self.name == "batch_norm":
            others = [self.tensor(affine), self.tensor(affine).abs() + 0.1, *others]
        return [self.tensor(shape), *others]

    def reduction(self):
        name, rank = self.name, self.pick(0, 1, 1, 2, 2, 2, 3, 3, 4, 5, 8)
        shape = [self.pick(1, 2, 3, *[5, 8, 17] * (rank < 5)) for _ in range(rank)]
        if rank:
            long = (33, 64, 257, 1024, 4099, 40000) if rank < 3 else (33, 64, 129)
            shape[self.random.randrange(rank)] = 0 if self.sometimes(0.05) else self.pick(*long)
        axes = self.random.sample(range(rank or 1), self.random.randint(0, rank or 1))
        dims = [axis - self.pick(0, rank or 1) + self.sometimes(0.02) for axis in axes]

        keeps_shape = "softmax" in name or name.startswith("cum")
        single = keeps_shape or name in ("prod", "argmax", "argmin")
        dim = (dims[0] if dims else -1) if single else dims
        if name == "logsumexp":
            dim = dims or [0]
        self.maybe("dim", dim, 1 if name == "logsumexp" else 0.85)
        if not keeps_shape and name != "count_nonzero" and "dim" in self.parameters:
            self.maybe("keepdim", True)
        if name in ("mean", "softmax", "log_softmax", "vector_norm"):
            self.maybe("dtype", self.pick(*FLOATING), 0.3)
        if name in ("sum", "prod", "cumsum", "cumprod"):
            self.maybe("dtype", self.pick(*FLOATING, *INTEGRAL), 0.3)
        if name in ("var", "std", "var_mean"):
            self.maybe("correction", self.pick(0, 0.5, 2, -1, None))
        if name == "vector_norm":
            self.maybe("ord", self.pick(1, 2, 2, math.inf, -math.inf, 0, 3, 0.5, -1.5), 0.8)
        if name in ("all", "any", "count_nonzero"):
            self.dtype = self.pick(*FLOATING, *INTEGRAL)
        elif name in ("sum", "prod", "cumsum", "cumprod", "amax", "amin", "argmax", "argmin"):
            self.dtype = self.pick(*FLOATING * 2, *INTEGRAL)
            self.is_integer_fold = self.parameters.get("dtype", self.dtype) in INTEGRAL
        elif "softmax" not in name and self.sometimes(0.1):
            self.dtype = self.pick(*INTEGRAL)
        return [self.tensor(shape, special=True)]
