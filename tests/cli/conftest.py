import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TILEWRIGHT_BUILD_DIR", ROOT / "build"))


class Cli:
    """The built program, in a folder and with a cache of its own."""

    root = ROOT
    build = BUILD
    program = BUILD / "bin" / "tilewright"

    def __init__(self, folder):
        self.folder = folder
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith("TILEWRIGHT_")
        }
        self.environment["TILEWRIGHT_CACHE"] = str(folder / "cache.sqlite")

    def start(self, *arguments, program=None, env=None, **options):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.PIPE}
        return subprocess.Popen(
            [program or self.program, *arguments],
            cwd=self.folder,
            env=self.environment | (env or {}),
            text=True,
            **(streams | options),
        )

    def __call__(self, *arguments, status=0, stdin="", **options):
        with self.start(*arguments, **options) as process:
            try:
                output, errors = process.communicate(stdin, timeout=300)
            finally:
                process.kill()
        assert process.returncode == status, output + errors
        return subprocess.CompletedProcess(arguments, status, output, errors)

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def refusal(self, *arguments, **options):
        """The message for bad input, which has to leave the folder as it was."""
        before = set(self.folder.iterdir())
        done = self(*arguments, status=2, **options)
        assert set(self.folder.iterdir()) == before
        assert done.stdout == ""
        return done.stderr

    def write(self, name, *lines):
        (self.folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return name

    def faulty(self, how, kernel="softmax"):
        """The variables for `--device faulty`, on which one launch goes wrong."""
        return {
            "TILEWRIGHT_PLUGIN_PATH": str(BUILD / "tests" / "cli" / "faulty_plugin"),
            "FAULTY_PLUGIN": str(BUILD / "lib" / "tilewright-plugins" / "vulkan.so"),
            "FAULTY_MARK": str(self.folder / "fault"),
            "FAULTY_KERNEL": kernel,
            "FAULTY_HOW": how,
        }


@pytest.fixture(scope="session")
def build_folder():
    return BUILD


@pytest.fixture
def cli(tmp_path):
    return Cli(tmp_path)
