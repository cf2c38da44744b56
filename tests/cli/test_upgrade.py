"""A cache that a version with other kernels has filled."""

import contextlib
import re
import shlex
import sqlite3
from typing import Any

import pytest

TUNED = ("cumsum input=f32[3,50]", "sum input=f32[2,20..40] dim=1")
COMPILED = "softmax input=f32[4,64] dim=-1"
FILE = "old cache.sqlite"
SHIPPED = {"TILEWRIGHT_TUNING": "cache-only", "TILEWRIGHT_CACHE_READONLY": FILE}


def edit(cli: Any, script: str) -> None:
    with contextlib.closing(sqlite3.connect(cli.folder / FILE)) as database:
        database.executescript(script)


def age(cli: Any) -> None:
    edit(
        cli,
        """UPDATE winners SET fingerprint = 'older', created = 1000;
           UPDATE ranges SET fingerprint = 'older';
           DELETE FROM measurements WHERE failure <> '';
           DELETE FROM winner_binaries;
           DELETE FROM binaries;
           PRAGMA journal_mode = WAL;""",
    )


def winners(cli: Any) -> list[tuple[str, str, str]]:
    rows = cli.json("cache", "list", "--cache", FILE)["winners"]
    return sorted((row["line"], row["variant"], row["config"]) for row in rows)


def test_cache_only_names_the_command_that_makes_it_work(cli: Any) -> None:
    device = ("--device", "vulkan")
    cli("tune", *TUNED, "--budget", "0", "--cache", FILE, *device)
    cli("compile", "--target", "spirv", COMPILED, "--cache", FILE)
    before = winners(cli)
    age(cli)
    lines = (TUNED[0], "sum input=f32[2,27] dim=1", COMPILED, COMPILED.replace("64", "48"))
    problems = cli.json("bench", *lines, *device, env=SHIPPED, status=1)["problems"]
    (command,) = {name for each in problems for name in re.findall("`(.*?)`", each["error"])}

    assert cli.json(*shlex.split(command)[1:])["winners"] == len(before)
    assert winners(cli) == before
    cli("bench", *lines, *device, env=SHIPPED)
    cli("cache", "verify", "--cache", FILE, *device, "--workload", *TUNED, COMPILED)
    again = cli.json(*shlex.split(command)[1:])
    assert (again["winners"], again["binaries"]) == (0, 0)


@pytest.mark.parametrize("change, status", [("config = 'gone=1'", 0), ("target = 'elsewhere'", 1)])
def test_a_lost_configuration_is_searched_and_an_absent_device_is_named(
    cli: Any, change: str, status: int
) -> None:
    cli("tune", TUNED[0], "--budget", "0", "--cache", FILE)
    age(cli)
    edit(cli, f"UPDATE winners SET {change}")
    done = cli("cache", "upgrade", "--cache", FILE, status=status)
    assert ("elsewhere" in done.stderr) == bool(status)
    cli("bench", TUNED[0], env=SHIPPED, status=status)
