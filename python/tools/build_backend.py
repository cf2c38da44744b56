"""scikit-build-core, with the C++ dependencies installed first as the scripts install them."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from scikit_build_core import build

build_sdist = build.build_sdist
get_requires_for_build_sdist = build.get_requires_for_build_sdist
get_requires_for_build_wheel = build.get_requires_for_build_wheel
prepare_metadata_for_build_wheel = build.prepare_metadata_for_build_wheel

_ROOT = Path(__file__).resolve().parents[2]


def _environment() -> Path | None:
    """None leaves it to the system's packages."""
    if given := os.environ.get("TILEWRIGHT_ENV"):
        return Path(given)
    if not any(shutil.which(tool) for tool in ("micromamba", "mamba", "conda")):
        return None
    folder = _ROOT / "build-tools"
    # The installed package takes its CPU driver from here, and pip deletes a clone that it made.
    if not (folder / "environment").is_dir():
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tilewright"
    script = (
        'source "$1/setup.sh"; '
        'exclusively "$2" install_packages "$1/environment.txt" "$2/environment"'
    )
    # pip isolates the build through PYTHONPATH, which would hide conda's own modules from it.
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = ["bash", "-c", script, "bash", str(_ROOT / "scripts"), str(folder)]
    subprocess.run(command, env=variables, check=True)
    return folder / "environment"


def _newer_libstdcxx(environment: Path) -> Path | None:
    """The environment's, if the system's is older."""

    def newest(folder: Path, pattern: str) -> int:
        minors = (file.suffix[1:] for file in folder.glob(f"{pattern}/libstdc++.so.6.0.*"))
        return max((int(minor) for minor in minors if minor.isdigit()), default=0)

    system = max(newest(Path("/usr"), pattern) for pattern in ("lib", "lib64", "lib/*-linux-gnu"))
    return environment / "lib" / "libstdc++.so.6" if newest(environment, "lib") > system else None


def build_wheel(*arguments: Any, **named: Any) -> str:
    if environment := _environment():
        os.environ.setdefault("CXX", str(environment / "bin" / "g++"))
        for name, folder in (("CMAKE_PREFIX_PATH", environment), ("PATH", environment / "bin")):
            os.environ[name] = os.pathsep.join(filter(None, [str(folder), os.environ.get(name)]))
        if library := _newer_libstdcxx(environment):
            os.environ["TILEWRIGHT_LIBSTDCXX"] = str(library)
    return str(build.build_wheel(*arguments, **named))
