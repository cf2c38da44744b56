"""A row of a suite: its tensors, its size, and the check of its result."""

import math
from collections.abc import Callable
from typing import Any

import tilewright
import torch
import torch_reference as reference


class Problem:
    def __init__(self, line: str, device: str) -> None:
        self.line = tilewright.ProblemLine(line)
        self.name = self.line.operator_name
        self.parameters = reference.parameters_of(self.line.call)
        self.device = device
        self.is_convolution = "conv" in self.name
        self.is_f32 = next(iter(self.line.inputs.values()))[0] == "f32"
        self._names = next(o.inputs for o in tilewright.list_operators() if o.name == self.name)
        if ":align" in str(self.line) or "offsets" in self.line.inputs or " output=" in line:
            raise ValueError("alignments, chunk maps and given outputs have no peer here")

    def size(self) -> int:
        specs = [*self.line.inputs.values(), *self.line.outputs.values()]
        return sum(math.prod(shape) * reference.DTYPES[dtype].itemsize for dtype, shape, _ in specs)

    def flops(self) -> float:
        if not self.is_convolution:
            return 0
        forward_output = self.line.inputs.get("grad_output", self.line.outputs["output"])
        weight = self.line.inputs.get("weight", self.line.outputs["output"])
        return 2.0 * math.prod(forward_output[1]) * math.prod(weight[1][1:])

    def random_inputs(self) -> list[Any]:
        inputs = [self._random(name) if name in self.line.inputs else None for name in self._names]
        while inputs[-1] is None:
            inputs.pop()
        return inputs

    def peer(self, with_bias: bool = True) -> Callable[..., Any]:
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = self.parameters.get(
            "allow_tf32", self.name != "onnx_conv"
        )
        function = reference.torch_function(self.name, self.parameters)
        if with_bias or "bias" not in self.line.inputs:
            return function
        place = self._names.index("bias")
        return lambda *tensors: function(*tensors[:place], None, *tensors[place + 1 :])

    def compiled_peer(self) -> Callable[..., Any]:
        # All rows share one function's code, and would soon reach its limit of recompiles.
        torch.compiler.reset()
        backend = "inductor" if self.device == "cuda" else "eager"
        return torch.compile(self.peer(), dynamic=False, backend=backend)

    def mismatch(self, inputs: list[Any], results: Any) -> str | None:
        torch.backends.cudnn.benchmark = False
        torch.backends.cudnn.allow_tf32 = False
        # Large convolutions are too slow in float64, and f32 is precise enough to judge 16 bits.
        precision = torch.float32 if self.is_convolution and not self.is_f32 else torch.float64
        expected = reference.exact_results(self.name, self.parameters, inputs, precision)
        for name, result, exact in zip(
            self.line.outputs, reference.as_tuple(results), expected, strict=True
        ):
            rtol = reference.tolerance(self.name, self.parameters, result.dtype)
            if difference := reference.mismatch(result, exact, rtol):
                return f"{name}: {difference}"
        return None

    def _random(self, name: str) -> torch.Tensor:
        dtype, shape, strides = self.line.inputs[name]
        span = 1 + sum((extent - 1) * step for extent, step in zip(shape, strides, strict=True))
        if self.name in ("all", "any"):
            # So rare an exception that about half of the results have one.
            results = math.prod(self.line.outputs["output"][1])
            rare = torch.rand(span, device=self.device) < 0.7 * results / span
            values = rare if self.name == "any" else ~rare
        else:
            values = torch.randn(span, device=self.device)
        if self.name in ("prod", "cumprod"):  # anything further from 1 soon ends at 0
            values = values.mul_(0.01).add_(1)
        if name == "running_var":
            values = values.abs_().add_(0.1)
        if name == "weight":
            values = values.mul_(math.prod(shape[1:]) ** -0.5)
        return values.to(reference.DTYPES[dtype]).as_strided(shape, strides)
