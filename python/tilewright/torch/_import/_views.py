"""Views, concatenation, and the copies that those can spell."""

import itertools
from typing import Any

from ._elementwise import cast
from ._rules import Call, Size, Unserved, Value, translates

_END = 2**63 - 1


@translates("clone", "alias", "detach", "lift_fresh_copy")
def _same(call: Call) -> Any:
    return call.x  # layouts are the graph's to choose


@translates("sym_size")
def _extent(call: Call) -> Any:
    return call.x.shape[call.dim]


@translates("view", "_unsafe_view")
def _reshape(call: Call) -> Any:
    if call.get("size") is None:
        raise Unserved("it reads one dtype's bits as another's")
    return call.emit("reshape", input=call.x, shape=call.size)


@translates("unsqueeze")
def _unsqueeze(call: Call) -> Any:
    shape = call.x.shape
    shape.insert(call.dim % (call.x.rank + 1), 1)
    return call.emit("reshape", input=call.x, shape=shape)


@translates("squeeze")
def _squeeze(call: Call) -> Any:
    dims = call.get("dim", range(call.x.rank))
    axes = {dim % max(call.x.rank, 1) for dim in ([dims] if isinstance(dims, int) else dims)}
    kept = [n for axis, n in enumerate(call.x.shape) if n != 1 or axis not in axes]
    return call.emit("reshape", input=call.x, shape=kept)


@translates("permute")
def _permute(call: Call) -> Any:
    return call.emit("permute", input=call.x, dims=call.dims)


@translates("expand")
def _expand(call: Call) -> Any:
    return call.emit("expand", input=call.x, shape=call.size)


def _part(call: Call, value: Value, dim: int, start: Any, end: Any, step: Any = 1) -> Any:
    items = {
        "start": start or None,
        "end": None if end == _END else end,
        "step": None if step == 1 else step,
    }
    if all(each is None for each in items.values()):
        return value
    return call.emit("slice", input=value, dim=dim, **items)


@translates("slice")
def _slice(call: Call) -> Any:
    return _part(call, call.x, call.dim, call.start, call.end, call.step)


@translates("select")
def _select(call: Call) -> Any:
    shape = call.x.shape
    del shape[call.dim]
    row = _part(call, call.x, call.dim, call.index, None if call.index == -1 else call.index + 1)
    return call.emit("reshape", input=row, shape=shape)


@translates("split_with_sizes")
def _split(call: Call) -> Any:
    ends = [0, *itertools.accumulate(call.split_sizes)]
    return [_part(call, call.x, call.dim, *each) for each in itertools.pairwise(ends)]


@translates("cat")
def _concatenate(call: Call) -> Any:
    # PyTorch lets an empty vector join tensors of any rank.
    parts = [
        cast(call, each, call.result.dtype) for each in call.x if each.rank == call.result.dim()
    ]
    return call.emit("concat", inputs=parts, dim=call.dim)


@translates("slice_scatter")
def _replace_slice(call: Call) -> Any:
    if call.step != 1:
        raise Unserved("it writes to a slice with a step")
    if call.src.shape[call.dim] == 0:
        return call.x
    parts = [cast(call, call.src, call.result.dtype)]
    if call.start:
        parts.insert(0, _part(call, call.x, call.dim, None, call.start))
    if call.end not in (None, _END):
        parts.append(_part(call, call.x, call.dim, call.end, None))
    return parts[0] if len(parts) == 1 else call.emit("concat", inputs=parts, dim=call.dim)


@translates("repeat")
def _repeat(call: Call) -> Any:
    pairs = list(
        zip(call.repeats, [1] * (len(call.repeats) - call.x.rank) + call.x.shape, strict=True)
    )
    spaced = call.emit(
        "reshape", input=call.x, shape=[n for _, extent in pairs for n in (1, extent)]
    )
    copies = call.emit("expand", input=spaced, shape=[n for pair in pairs for n in pair])
    return call.emit("reshape", input=copies, shape=[count * extent for count, extent in pairs])


@translates("roll")
def _roll(call: Call) -> Any:
    if not call.dims:
        raise Unserved("it rolls the flattened tensor")
    value = call.x
    for shift, dim in zip(call.shifts, call.dims, strict=True):
        cut: int | Size = -shift % call.x.shape[dim]
        if cut != 0:
            halves = [_part(call, value, dim, cut, None), _part(call, value, dim, None, cut)]
            value = call.emit("concat", inputs=halves, dim=dim)
    return value
