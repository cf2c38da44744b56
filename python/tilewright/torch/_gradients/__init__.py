"""Each operator's derivative.

All are written in operators that have derivatives themselves, ours or PyTorch's, so autograd can go
through a backward pass again, and torch.compile can trace it.
"""

import re

from . import _convolution, _fused, _lines, _pooling, _products, _resize
from ._call import Call as Call
from ._call import Derivative as Derivative
from ._call import signature_of as signature_of

_BY_NAME = {
    r"conv\dd|onnx_conv": _convolution.FORWARD,
    r"conv\dd_backward_input": _convolution.BACKWARD_INPUT,
    r"conv\dd_backward_weight(_with_bias)?": _convolution.BACKWARD_WEIGHT,
    r"matmul|linear": _products.PRODUCT,
    r"squeeze_excite": _products.SQUEEZE_EXCITE,
    r"expanded_conv2d": _products.EXPANDED_CONVOLUTION,
    r"elementwise": _fused.ELEMENTWISE,
    r"sum_of": _fused.SUM_OF,
    r"interpolate": _resize.INTERPOLATE,
    r"pad": _resize.PAD,
    r"(adaptive_)?avg_pool\dd": _pooling.AVERAGE,
    r"(adaptive_)?avg_pool\dd_backward": _pooling.AVERAGE_BACKWARD,
    r"(adaptive_)?max_pool\dd": _pooling.MAXIMUM,
    r"(adaptive_)?max_pool\dd_with_indices": _pooling.MAXIMUM_WITH_INDICES,
    r"(adaptive_)?max_pool\dd_backward": _pooling.MAXIMUM_BACKWARD,
    r"mean_pooling": _pooling.CHUNK_MEANS,
    r"sum|mean": _lines.SUM,
    r"cumsum": _lines.CUMSUM,
    r"amax|amin|prod|cumprod|var|std|var_mean|logsumexp|vector_norm": _lines.FOLD,
    r"(layer|rms|group|instance|batch)_norm": _lines.NORM,
}


def derivative_of(call: Call) -> Derivative | None:
    """None if the operator has no floating result, or if no derivative is known."""
    if call.name == "onnx_conv" and len(call.shapes["input"]) > 5:  # beyond three spatial axes
        return None
    if "moments" in call.outputs:
        return None
    if call.name.endswith("softmax"):
        return _fused.around(_lines.softmax(call), call)
    for pattern, derivative in _BY_NAME.items():
        if re.fullmatch(pattern, call.name):
            return _fused.around(derivative, call)
    return None
