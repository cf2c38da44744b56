"""Runs the command-line program that came with the package."""

import os
import sys
from pathlib import Path


def main() -> None:
    package = Path(__file__).resolve().parent
    # A wheel has bin/ inside the package; a build or a bundle, beside python/.
    for root in (package, package.parent.parent):
        program = root / "bin" / "tilewright"
        if program.is_file():
            os.execv(program, ["tilewright", *sys.argv[1:]])
    sys.exit(f"tilewright: the command-line program is not installed with {package}")


if __name__ == "__main__":
    main()
