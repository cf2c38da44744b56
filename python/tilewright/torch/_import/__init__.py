"""The importer: ATen's graph as a network's text. It only translates; passes fold and fuse."""

from . import _elementwise, _layers, _views  # noqa: F401
from ._importer import Importer as Importer
from ._importer import place_of as place_of
from ._importer import size_shape as size_shape
from ._rules import RULES as RULES
from ._rules import is_free as is_free
from ._rules import is_translated as is_translated
