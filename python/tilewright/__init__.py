"""GPU operators that are compiled and tuned on their first call.

conv = tilewright.Conv2d(stride=2, padding=1)  # or tilewright.op("conv2d stride=2 padding=1")
y = conv(x, weight)
"""

from ._classes import *  # noqa: F403
from ._native import CacheMiss as CacheMiss
from ._native import CompileError as CompileError
from ._native import DeviceLost as DeviceLost
from ._native import Error as Error
from ._native import InvalidArgument as InvalidArgument
from ._native import OutOfMemory as OutOfMemory
from ._native import ProblemLine as ProblemLine
from ._native import ProblemReport as ProblemReport
from ._native import Runtime as Runtime
from ._native import __version__ as __version__
from ._native import devices as devices
from ._native import list_operators as list_operators
from ._network import Network as Network
from ._network import load as load
from ._operator import Operator as Operator
from ._operator import op as op
from ._tensor import Tensor as Tensor
from ._tuning import explain as explain
from ._tuning import preload as preload
from ._tuning import tune as tune


def __getattr__(name: str) -> object:
    """Imports a framework's side, and with it the framework, only when it is asked for."""
    if name not in ("torch", "onnxruntime"):
        raise AttributeError(f"module 'tilewright' has no attribute '{name}'")
    import importlib

    return importlib.import_module(f"tilewright.{name}")
