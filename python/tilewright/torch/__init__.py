"""PyTorch models on Tilewright. Importing this registers torch.ops.tilewright and the backend."""

from . import _accelerate, _backend
from ._accelerate import accelerate as accelerate
from ._accelerate import restore as restore
from ._report import Report as Report
from ._report import report as report
from ._save import save as save
from ._save import to_network as to_network

# Pickle finds a class by its name.
globals().update({each.__name__: each for each in _accelerate.ACCELERATED.values()})
_backend.register()
