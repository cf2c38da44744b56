"""Instance norm on the input's own axes.

ATen's is a batch norm that takes each image's channels for further channels. That view needs a
contiguous tensor, so between channels-last convolutions it costs four transposes a step.
"""

from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule
from torch.nn import functional


def _by_channel(vector: Tensor, like: Tensor) -> Tensor:
    return vector.view(-1, *[1] * (like.dim() - 2))


class _InstanceNorm(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Any, bias: Any, eps: float) -> Tensor:
        variance, mean = torch.var_mean(x.float(), [*range(2, x.dim())], correction=0, keepdim=True)
        scale = torch.rsqrt(variance + eps)
        context.save_for_backward(x, mean, scale, weight)
        y = (x.float() - mean) * scale
        y = y if weight is None else y * _by_channel(weight, x)
        y = y if bias is None else y + _by_channel(bias, x)
        return y.to(x.dtype).contiguous()  # as ATen's is, which costs nothing where it is not seen

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Any, ...]:
        x, mean, scale, weight = context.saved_tensors
        pixels, count = [*range(2, x.dim())], x[0, 0].numel()
        gradient, deviation = gradient.float(), x.float() - mean
        total = gradient.sum(pixels, keepdim=True)
        moment = (gradient * deviation).sum(pixels, keepdim=True) * scale
        centred = gradient - deviation * (moment * scale / count) - total / count
        gain = scale if weight is None else scale * _by_channel(weight, x)
        gradients = centred * gain, moment.sum(0).flatten(), total.sum(0).flatten(), None
        needed = zip(gradients, context.needs_input_grad, strict=True)
        return tuple(each if is_needed else None for each, is_needed in needed)


def _instance_norm(
    input: Tensor,
    running_mean: Any = None,
    running_var: Any = None,
    weight: Any = None,
    bias: Any = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Any:
    is_plain = running_mean is None and running_var is None and use_input_stats
    if is_plain and input.dtype.itemsize <= 4 and input.numel() > 0:
        return _InstanceNorm.apply(input, weight, bias, eps)  # type: ignore[no-untyped-call]
    return functional.instance_norm(
        input, running_mean, running_var, weight, bias, use_input_stats, momentum, eps
    )


def replace_instance_norms(module: GraphModule) -> None:
    """In Dynamo's graph, which has checked their arguments."""
    nodes = module.graph.find_nodes(op="call_function", target=functional.instance_norm)
    for node in nodes:
        node.target = _instance_norm
    if nodes:
        module.recompile()
