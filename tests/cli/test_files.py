"""No slip costs a file, and no command says that it is done when it has stored nothing."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import pytest

SUM = "sum input=f32[4,16] dim=1"
RUN = ("run", "cumsum", "--inputs", "in.st", "--outputs")
UNTUNED = {"TILEWRIGHT_TUNING": "off"}
FILLING = [("tune", "--budget", "0"), ("compile", "--target", "spirv")]


@pytest.fixture(autouse=True)
def files(cli: Any) -> None:
    header = json.dumps({"input": {"dtype": "F32", "shape": [9999], "data_offsets": [0, 39996]}})
    size = len(header).to_bytes(8, "little")
    (cli.folder / "in.st").write_bytes(size + header.encode() + bytes(39996))
    cli.write("work.txt", SUM)


def contents(folder: Path) -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}


@pytest.mark.parametrize("command", FILLING)
def test_failing_to_store_is_a_failure(cli: Any, command: tuple[str, ...]) -> None:
    done = cli(*command, SUM, "--cache", "work.txt/c", status=1, env={"TILEWRIGHT_LOG": "silent"})
    assert "could not be stored" in done.stderr and "Not a directory" in done.stderr
    assert "no cache is set" in cli.refusal(
        *command, SUM, env={"TILEWRIGHT_CACHE": "", "XDG_CACHE_HOME": "", "HOME": ""}
    )


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ((*RUN, "in.st"), "an input"),
        ((*RUN, "soft"), "an input"),
        ((*RUN, "hard"), "an input"),
        ((*RUN, "./cache.sqlite"), "the cache"),
        ((*RUN, "dangling"), "the cache"),
        ((*RUN, "other.db"), "database"),
        (("tune", "work.txt", "--report", "work.txt"), "an input"),
        (("tune", SUM, "--cache", "in.st"), "not a cache"),
        (("compile", "--target", "spirv", "work.txt", "--cache", "work.txt"), "not a cache"),
        (("cache", "prune", "--max-size", "1KB", "--cache", "soft"), "not a cache"),
    ],
)
def test_a_slip_is_refused(cli: Any, arguments: tuple[str, ...], cause: str) -> None:
    (cli.folder / "soft").symlink_to("in.st")
    (cli.folder / "hard").hardlink_to(cli.folder / "in.st")
    (cli.folder / "dangling").symlink_to("cache.sqlite")
    (cli.folder / "other.db").write_bytes(b"SQLite format 3" + bytes(500))
    before = contents(cli.folder)
    assert cause in cli.refusal(*arguments)
    assert contents(cli.folder) == before


def test_a_report_never_takes_the_place_of_the_cache(cli: Any) -> None:
    tune = ("tune", SUM, "--budget", "0", "--shard", "0/2", "--cache", "p{shard}", "--report", "p0")
    assert "would overwrite" in cli(*tune, status=1).stderr
    assert "would overwrite" in cli.refusal(*tune)
    cli("cache", "verify", "--cache", "p0", "--workload", SUM)


@pytest.mark.parametrize("variable", ["TILEWRIGHT_CACHE", "TILEWRIGHT_CAPTURE"])
def test_a_variable_that_names_another_file_leaves_it_alone(cli: Any, variable: str) -> None:
    cli.write("script.py", "# A comment.", "first = values[0]")
    for name in ("in.st", "script.py"):
        before = (cli.folder / name).read_bytes()
        assert "left as it is" in cli(*RUN, "out.st", env=UNTUNED | {variable: name}).stderr
        assert (cli.folder / name).read_bytes() == before


def test_the_cache_is_not_captured_into(cli: Any) -> None:
    cli(*RUN, "out.st", env=UNTUNED | {"TILEWRIGHT_CAPTURE": "cache.sqlite"})
    cli("cache", "verify")
    assert not list(cli.folder.glob("*damaged*"))


@pytest.mark.parametrize("closed", [(0, 1), (1, 2), (0, 1, 2)])
def test_closed_standard_descriptors(cli: Any, closed: tuple[int, ...]) -> None:
    def close() -> None:
        os.closerange(closed[0], closed[-1] + 1)

    cli("tune", SUM, "--budget", "0", "--report", "report.html", preexec_fn=close)
    cli("cache", "verify", "--workload", SUM)
    assert (cli.folder / "report.html").read_text().rstrip().endswith("</html>")


def test_verify_counts_the_own_kernels_of_a_capture(cli: Any) -> None:
    stencil = cli.build / "bin" / "example_stencil"
    cli(program=stencil, env={"TILEWRIGHT_CAPTURE": "app.txt"})
    cli("cache", "verify", "--workload", "app.txt")
    cli("cache", "prune", "--max-size", "1KB")
    cli("tune", SUM, "--budget", "0")
    verdict = cli.json("cache", "verify", "--workload", "app.txt", "work.txt", status=1)
    assert verdict["uncovered"] and all("own kernel" in line for line in verdict["uncovered"])


@pytest.mark.skipif(not shutil.which("readelf"), reason="readelf is not installed")
def test_no_run_path_names_the_working_directory(cli: Any) -> None:
    patterns = ("bin/*", "lib/*.so", "lib/tilewright-plugins/*", "python/tilewright/*.so")
    files = [file for pattern in patterns for file in cli.build.glob(pattern)]
    listing = subprocess.run(["readelf", "-d", *files], capture_output=True, text=True).stdout
    paths = re.findall(r"PATH\).*\[(.*)\]", listing)
    assert paths and all(entry.startswith(("/", "$")) for p in paths for entry in p.split(":"))
