"""Runs clang-tidy on each source, unless nothing that it would read has changed since it passed.

A pass leaves a stamp in BUILD/tidy. It holds the files that Clang read, and one digest of their
contents, the compile command, the configuration and clang-tidy's version.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


@functools.cache
def content_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest() if os.path.exists(path) else ""


def read_depfile(path: Path) -> list[str]:
    words = re.findall(r"(?:\\ |\S)+", path.read_text().replace("\\\n", " "))
    return [word.replace("\\ ", " ") for word in words[1:]]


class Tidy:
    def __init__(self, program: str, build: Path, extra_arguments: Sequence[str]) -> None:
        self.command = [program, "--quiet", f"-p={build}", *extra_arguments]
        self.version = subprocess.check_output([program, "--version"], text=True)
        self.stamps = build / "tidy"
        self.database = json.loads((build / "compile_commands.json").read_text())
        self.stamps.mkdir(exist_ok=True)
        # By the file system's clock, which dates the sources.
        self.stamps.touch()
        self.start = self.stamps.stat().st_mtime_ns

    def digest(self, source: Path, files: Sequence[str]) -> str:
        # A source outside the build borrows the flags of any of those inside.
        flags = [each for each in self.database if each["file"] == str(source)] or self.database
        configurations = [str(folder / ".clang-tidy") for folder in source.parents]
        contents = [content_digest(each) for each in (*files, *configurations)]
        return hashlib.sha256(
            json.dumps([self.command, self.version, flags, contents]).encode()
        ).hexdigest()

    def check(self, source: Path) -> str:
        """Returns "unchanged", "passed" or "failed"."""
        stamp = self.stamps / hashlib.sha256(bytes(source)).hexdigest()[:32]
        if stamp.exists():
            digest, *files = stamp.read_text().split("\n")
            if digest == self.digest(source, files):
                return "unchanged"

        depfile = stamp.with_suffix(".d")
        # clang-tidy drops -MD, but not this spelling of it.
        command = [*self.command, f"--extra-arg=-Wp,-MD,{depfile}", str(source)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(result.stdout + result.stderr, end="", flush=True)
            return "failed"
        files = read_depfile(depfile)
        # What was edited meanwhile may not have been checked.
        if all(os.stat(each).st_mtime_ns <= self.start for each in files):
            stamp.write_text("\n".join([self.digest(source, files), *files]))
        return "passed"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options go to clang-tidy, as --name=value."
    )
    parser.add_argument("program", help="clang-tidy")
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("sources", type=Path, nargs="+")
    arguments, extra_arguments = parser.parse_known_args()

    tidy = Tidy(arguments.program, arguments.build.absolute(), extra_arguments)
    # The largest first, so that no core is left alone with one at the end.
    sources = sorted(arguments.sources, key=os.path.getsize, reverse=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = list(pool.map(tidy.check, [each.absolute() for each in sources]))
    print(", ".join(f"{outcomes.count(each)} {each}" for each in ("unchanged", "passed", "failed")))
    return int("failed" in outcomes)


if __name__ == "__main__":
    sys.exit(main())
