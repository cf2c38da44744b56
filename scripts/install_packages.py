"""install_packages.py LIST PREFIX: what `conda create` does, on a machine that has only Python."""

import asyncio
import sys
from pathlib import Path

from rattler import MatchSpec, VirtualPackage, install, solve


async def create(listing: Path, prefix: Path) -> None:
    lines = listing.read_text().splitlines()
    specs = [MatchSpec(line, strict=False) for line in lines if line and not line.startswith("#")]
    packages = await solve(
        ["conda-forge"],
        specs,
        virtual_packages=VirtualPackage.detect(),
        add_pip_as_python_dependency=True,
    )
    await install(packages, prefix)


if __name__ == "__main__":
    asyncio.run(create(Path(sys.argv[1]), Path(sys.argv[2])))
