"""The conditions under which a suite's rows can be compared. docs/performance.md explains them."""

import enum

import tilewright

# What a 1-D convolution's parameters gain when it becomes 2-D with one row.
_FOR_ONE_ROW = {"stride": "1", "dilation": "1", "padding": "0"}


class Comparison(enum.StrEnum):
    AS_GIVEN = "as-given"
    CUDNN_BEST = "cudnn-best"
    FOREIGN_KERNEL = "foreign-kernel"

    def suite_name(self, suite: str) -> str:
        return suite if self is Comparison.AS_GIVEN else f"{suite} ({self})"

    def line_for(self, line: tilewright.ProblemLine) -> str | None:
        """What Tilewright runs for a suite's line, or None if the comparison leaves it out."""
        if self is not Comparison.CUDNN_BEST:
            return str(line)
        return _channels_last(line) if line.operator_name.startswith("conv") else None


def _with_one_row(name: str, value: str) -> str:
    entries = value.split(",")
    if name in _FOR_ONE_ROW and value.isdigit():
        entries.insert(0, _FOR_ONE_ROW[name])
    elif name == "pads":
        entries = ["0", entries[0], "0", entries[-1]]
    elif name in ("input_size", "weight_size"):
        entries.insert(-1, "1")
    return ",".join(entries)


def _channels_last(line: tilewright.ProblemLine) -> str:
    """PyTorch has no such layout for one spatial axis, so a 1-D problem becomes 2-D."""
    operator, *items = line.call.split()
    is_1d = operator.startswith("conv1d")
    if is_1d:
        operator = operator.replace("1d", "2d")
        pairs = (item.split("=") for item in items)
        items = [f"{name}={_with_one_row(name, value)}" for name, value in pairs]
    for name, (dtype, shape, _) in line.inputs.items():
        extents = [*shape[:-1], 1, shape[-1]] if is_1d and len(shape) > 1 else shape
        layout = ":channels_last" if len(extents) > 3 else ""
        items.append(f"{name}={dtype}[{','.join(map(str, extents))}]{layout}")
    return str(tilewright.ProblemLine(" ".join([operator, *items])))
