"""Variants that a plugin brings compete with the built-in ones."""

import pytest

COPY = "cumsum input=f32[40,1]"


@pytest.fixture(autouse=True)
def added(cli):
    cli.environment["TILEWRIGHT_PLUGIN_PATH"] = str(cli.build / "tests" / "cli" / "added_variants")
    cli.environment["VULKAN_PLUGIN"] = str(cli.build / "lib" / "tilewright-plugins" / "vulkan.so")


def explain(cli, line, **options):
    (problem,) = cli.json("explain", line, "--device", "vulkan", **options)["problems"]
    refusals = {entry["variant"]: entry["reason"] for entry in problem["refusals"]}
    return problem["origin"], {entry["variant"] for entry in problem["candidates"]}, refusals


def test_they_are_listed_offered_and_refused_with_reasons(cli):
    assert "variants for vulkan" in cli("devices").stdout
    _, offered, refusals = explain(cli, COPY)
    assert "from_source" in offered and "workgroups of 3 threads" in refusals["malformed"]
    assert "longer than one" in explain(cli, "cumsum input=f32[4,4]")[2]["from_source"]


@pytest.mark.parametrize("line", [f"{COPY} target=builtin", "sum input=f32[40,1] dim=1"])
def test_builtin_and_other_kinds_leave_them_out(cli, line):
    _, offered, refusals = explain(cli, line)
    assert not {"from_source", "malformed"} & (offered | set(refusals))


def test_a_wrong_one_fails_the_check(cli):
    check = ("check", "--device", "vulkan", "--variant", "from_source")
    assert cli.json(*check, COPY)["passed"] == 1
    assert cli.json(*check, "cumsum input=f32[40,1] dim=0", status=1)["failed"] == 1


def test_they_are_tuned_as_source_or_binary_and_challenge_old_winners(cli):
    tune = ("tune", COPY, "--device", "vulkan", "--exhaustive")
    cli(*tune, env={"TILEWRIGHT_PLUGIN_PATH": ""})
    assert explain(cli, COPY)[0] == "cached"
    (problem,) = cli.json(*tune)["problems"]
    timed = {entry["variant"] for entry in problem["candidates"] if entry["us"]}
    assert {"from_source", "from_binary"} < timed
    assert explain(cli, COPY)[0] == "cached"
    assert explain(cli, COPY, env={"TILEWRIGHT_PLUGIN_PATH": ""})[0] == "cached"
