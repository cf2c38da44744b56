"""A PyTorch model exported to ONNX and run by the provider, as a contender for networks.py."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tilewright.onnxruntime
import torch
from torch import nn

_OPSET = 20


def _transpose_last_axes(graph: Any, value: Any) -> Any:
    *batch, rows, columns = range(value.type().dim())
    return graph.op("Transpose", value, perm_i=[*batch, columns, rows])


def export(model: nn.Module, x: torch.Tensor, path: Path, free_batch: bool = False) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.register_custom_op_symbolic("aten::mT", _transpose_last_axes, _OPSET)  # type: ignore[attr-defined]
        torch.onnx.export(
            model,
            (x,),
            path,
            input_names=["x"],
            output_names=["y"],
            opset_version=_OPSET,
            dynamic_axes={"x": [0], "y": [0]} if free_batch else None,
            # Batch norms stay: the exporter would fold them in f16.
            training=torch.onnx.TrainingMode.PRESERVE,
            do_constant_folding=False,
            dynamo=False,  # the other exporter needs more packages
        )


def open_session(path: Path, options: dict[str, object]) -> Any:
    """Fails unless the whole model is one partition."""
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    tilewright.onnxruntime.add_provider(settings, options)
    # ONNX Runtime, too, folds in the model's dtype. In f16 that alone can exceed the allowed error.
    session = onnxruntime.InferenceSession(
        path, settings, enable_fallback=False, disabled_optimizers=["ConvBNFusion"]
    )
    parts = session.get_provider_graph_assignment_info()
    if [each.ep_name for each in parts] != [tilewright.onnxruntime.PROVIDER]:
        left = [each.get_nodes()[0].op_type for each in parts if "CPU" in each.ep_name]
        raise RuntimeError(f"the model is cut into {len(parts)} parts; the CPU has {left}")
    return session


def contender(
    model: nn.Module, x: torch.Tensor, folder: Path, target: str | None = None
) -> Callable[[torch.Tensor], torch.Tensor]:
    """A function of `x` alone. On CUDA it runs on the current stream, and can be captured there."""
    import onnxruntime

    path = folder / "model.onnx"
    export(model, x, path)
    if not x.is_cuda:
        session = open_session(path, {"device": target} if target else {})
        return lambda x: torch.from_numpy(session.run(None, {"x": x.contiguous().numpy()})[0])

    stream = torch.cuda.current_stream().cuda_stream
    session = open_session(path, {"device": str(x.device), "user_compute_stream": stream})
    # ONNX has no strides.
    tensors: dict[str, torch.Tensor]
    tensors = {"x": x.contiguous(), "y": model(x).contiguous().fill_(torch.nan)}
    binding = session.io_binding()
    for bind, name in ((binding.bind_input, "x"), (binding.bind_output, "y")):
        tensor = tensors[name]
        dtype = tensor.new_empty(0).cpu().numpy().dtype
        bind(name, "cuda", x.device.index, dtype, tuple(tensor.shape), tensor.data_ptr())
    asynchronous = onnxruntime.RunOptions()
    asynchronous.add_run_config_entry("disable_synchronize_execution_providers", "1")

    def run(_: torch.Tensor) -> torch.Tensor:
        session.run_with_iobinding(binding, asynchronous)
        return tensors["y"]

    return run
