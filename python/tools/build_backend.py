"""scikit-build-core, with the C++ dependencies installed first as the scripts install them."""

import os
import subprocess
from pathlib import Path
from typing import Any

from scikit_build_core import build

build_sdist = build.build_sdist
get_requires_for_build_sdist = build.get_requires_for_build_sdist
get_requires_for_build_wheel = build.get_requires_for_build_wheel
prepare_metadata_for_build_wheel = build.prepare_metadata_for_build_wheel

_ROOT = Path(__file__).resolve().parents[2]


def _environment() -> Path:
    if given := os.environ.get("TILEWRIGHT_ENV"):
        return Path(given)
    # pip isolates the build through PYTHONPATH, which would hide conda's own modules from it.
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = ["bash", "-ec", "source scripts/setup.sh; use_environment"]
    subprocess.run(command, cwd=_ROOT, env=variables, check=True)
    return _ROOT / "build-tools" / "environment"


def build_wheel(*arguments: Any, **named: Any) -> str:
    if (environment := _environment()) != Path("system"):
        os.environ.setdefault("CXX", str(environment / "bin" / "g++"))
        for name, folder in (("CMAKE_PREFIX_PATH", environment), ("PATH", environment / "bin")):
            os.environ[name] = os.pathsep.join(filter(None, [str(folder), os.environ.get(name)]))
    return str(build.build_wheel(*arguments, **named))
