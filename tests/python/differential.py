"""Compares random calls of every operator with PyTorch in float64 on the CPU.

A draw is named by its number: `--first N --draws 1` repeats it.
"""

import argparse
import collections
import multiprocessing
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "benchmarks"))

import differential_gradients
import tilewright
import torch
import torch_reference as reference
from draws import Draw

NAMES = [description.name for description in tilewright.list_operators()]


def torch_outputs(draw):
    """Tensors of the shapes and dtypes that PyTorch returns, or None if it refuses the call."""
    if draw.name in ("cumsum", "cumprod") and draw.parameters.get("dtype") == torch.bool:
        return None  # it has no such kernel, but does not look for one on an empty or 0-d tensor
    try:
        if "conv" in draw.name or "pool" in draw.name:  # some lack 16-bit kernels on the CPU
            exact = reference.exact_results(draw.name, draw.parameters, draw.tensors, torch.float64)
            return [each.to(draw.dtype) if each.is_floating_point() else each for each in exact]
        function = reference.torch_function(draw.name, draw.parameters)
        return reference.as_tuple(function(*draw.tensors))
    except (RuntimeError, IndexError, ValueError):
        return None


def to_device(tensor, device):
    """Keeps the strides and the offset."""
    if tensor is None or device == "cpu":
        return tensor
    memory = torch.empty(0, dtype=tensor.dtype).set_(tensor.untyped_storage()).to(device)
    return memory.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def strided_like(draw, tensor):
    order = draw.random.sample(range(tensor.dim()), tensor.dim())
    strides, size = [0] * tensor.dim(), draw.pick(1, 1, 2)
    for axis in order:
        strides[axis] = size
        size = size * max(tensor.shape[axis], 1) + draw.pick(0, 0, 3)
    offset = draw.pick(0, 1)
    return torch.zeros(size + offset, dtype=tensor.dtype).as_strided(tensor.shape, strides, offset)


def run_ours(draw, expected, target, device):
    description = next(each for each in tilewright.list_operators() if each.name == draw.name)
    operator = getattr(tilewright, description.class_name)(**draw.parameters, target=target)
    inputs = [to_device(tensor, device) for tensor in draw.tensors]
    out = None
    if expected is not None and draw.sometimes(0.2):
        out = [to_device(strided_like(draw, each), device) for each in expected]
    results = [each.cpu() for each in reference.as_tuple(operator(*inputs, out=out))]
    return operator.problem(*inputs, out=out or ()), results


def mean_beside_variance(draw):
    """PyTorch's running mean misses an exact zero, and is NaN after any infinity but a last one."""
    axes = {name: draw.parameters[name] for name in ("dim", "keepdim") if name in draw.parameters}
    (mean,) = reference.exact_results("mean", axes, draw.tensors, torch.float64)
    return mean.masked_fill(mean.isinf(), torch.nan)


def compare(draw, results, expected):
    exact = reference.exact_results(draw.name, draw.parameters, draw.tensors, torch.float64)
    if draw.name == "var_mean" and draw.tensors[0].numel() > exact[1].numel():
        exact = exact[0], mean_beside_variance(draw)
    for result, like, wanted in zip(results, expected, exact, strict=True):
        if result.dtype != like.dtype:
            return f"the dtype is {result.dtype}, not {like.dtype}"
        rtol = reference.tolerance(draw.name, draw.parameters, result.dtype)
        if difference := reference.mismatch(result, wanted, rtol):
            return difference
    return None


def outcome(number, target=None, device="cpu", order=0):
    """Returns "agreed", "both refused", or what is wrong. An `order` compares that derivative."""
    warnings.simplefilter("ignore")
    draw = Draw(NAMES[number % len(NAMES)], number // len(NAMES), order > 0)
    expected = torch_outputs(draw)
    takes_residual = "conv" in draw.name and "backward_weight" not in draw.name
    if expected is not None and takes_residual and draw.sometimes(0.25):
        draw.tensors.append(draw.tensor(list(expected[0].shape)))
    shapes = [None if tensor is None else list(tensor.shape) for tensor in draw.tensors]
    call = f"draw {number}: {draw.name} {draw.parameters} on {shapes}"
    if order > 0:
        if expected is None or not differential_gradients.has_derivative(draw, expected, order):
            return "both refused"
        inputs = [to_device(tensor, device) for tensor in draw.tensors]
        difference = differential_gradients.difference(draw, inputs, order, target)
        return f"{call}: {difference}" if difference else "agreed"
    try:
        line, results = run_ours(draw, expected, target, device)
    except tilewright.InvalidArgument as error:
        return "both refused" if expected is None else f"{call}: only we refuse it: {error}"
    except RuntimeError as error:
        return f"{call}: {error}"
    if expected is None:
        return f"{call}: only PyTorch refuses it"
    difference = compare(draw, results, expected)
    return f"draw {number}: {line}: {difference}" if difference else "agreed"


def run_shard(numbers, target, device, order):
    torch.set_num_threads(1)
    tally = collections.Counter()
    for number in numbers:
        result = outcome(number, target, device, order)
        if result not in ("agreed", "both refused"):
            print(result, flush=True)
            result = "mismatched"
        tally[result] += 1
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=5000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--operator", default="", help="only those with this in their name")
    parser.add_argument("--target", help="the backend or device that runs our side")
    parser.add_argument("--tensors", choices=("cpu", "cuda"), default="cpu", help="where they lie")
    parser.add_argument("--order", type=int, choices=(0, 1, 2), default=0, help="of the derivative")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    numbers = range(arguments.first, arguments.first + arguments.draws)
    numbers = [number for number in numbers if arguments.operator in NAMES[number % len(NAMES)]]
    jobs = arguments.jobs
    options = arguments.target, arguments.tensors, arguments.order
    shards = [(numbers[job::jobs], *options) for job in range(jobs)]
    # No device is open yet, so forking is safe, and spares each process PyTorch's import.
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("fork")) as pool:
        futures = [pool.submit(run_shard, *shard) for shard in shards]
        tally = sum((future.result() for future in futures), collections.Counter())
    print(", ".join(f"{tally[key]} {key}" for key in ("agreed", "both refused", "mismatched")))
    return 1 if tally["mismatched"] or not tally["agreed"] else 0


if __name__ == "__main__":
    sys.exit(main())
