"""The importer: ATen's graph as a network's text. It only translates; passes fold and fuse."""

from . import _elementwise, _layers, _views  # noqa: F401
from ._importer import Importer as Importer
from ._rules import is_translated as is_translated
