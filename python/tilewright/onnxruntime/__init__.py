"""Tilewright as an execution provider of ONNX Runtime.

provider = tilewright.onnxruntime.register()
session = onnxruntime.InferenceSession("model.onnx", providers=[provider])
"""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._native import Error, InvalidArgument

PROVIDER = "TilewrightExecutionProvider"
_LIBRARY = "libtilewright_onnxruntime.so"
_registering = threading.Lock()


def library_path() -> str:
    """The provider's shared library, which applications in any language can register."""
    package = Path(__file__).resolve().parent.parent
    # A wheel has lib/ inside the package; a build, an installation or a bundle, beside python/.
    for root in (package, package.parent.parent):
        for pattern in ("lib*", "lib/*"):
            for path in root.glob(f"{pattern}/{_LIBRARY}"):
                return str(path)
    raise Error(f"{package} was built without ONNX Runtime's headers, so it has no {_LIBRARY}")


def _devices() -> list[Any]:
    import onnxruntime

    return [each for each in onnxruntime.get_ep_devices() if each.ep_name == PROVIDER]


def register() -> str:
    """Loads the provider library, unless it is loaded, and returns the provider's name."""
    import onnxruntime

    if not hasattr(onnxruntime, "get_ep_devices"):
        raise Error(f"onnxruntime {onnxruntime.__version__} cannot load providers; upgrade it")
    with _registering:
        if not _devices():
            onnxruntime.register_execution_provider_library(PROVIDER, library_path())
    return PROVIDER


def add_provider(session_options: Any, options: Mapping[str, object] | None = None) -> None:
    """Registers the provider, and adds it to an `onnxruntime.SessionOptions`.

    The session's tensors then lie on the device that the option `device` names.
    """
    register()
    given = {name: str(value) for name, value in (options or {}).items()}
    devices = _devices()
    wanted = given.get("device", "")
    for device in devices:
        name = device.ep_metadata["device"]
        is_named = wanted in ("", name, name.partition(":")[0])
        if is_named and given.get("device_id") in (None, str(device.device.device_id)):
            session_options.add_provider_for_devices([device], given)
            return
    names = ", ".join(f"{i}: {each.ep_metadata['device']}" for i, each in enumerate(devices))
    raise InvalidArgument(f"no device suits the options {given}; by device_id there are {names}")
