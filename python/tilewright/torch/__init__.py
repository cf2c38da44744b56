"""PyTorch models on Tilewright. Importing this also registers torch.ops.tilewright."""

from . import _accelerate
from ._accelerate import accelerate as accelerate
from ._accelerate import restore as restore
from ._save import save as save
from ._save import to_network as to_network

# Pickle finds a class by its name.
globals().update({each.__name__: each for each in _accelerate.ACCELERATED.values()})
