"""devices, operators, explain, bench and check."""

import os
import re

import pytest

CONVOLUTION = "conv2d input=f16[1,8,9,9] weight=f16[8,8,3,3] stride=2"
SUMS = ("sum input=f32[4,16] dim=1", "sum input=f32[16,4] dim=0")


def test_devices_says_why_a_plugin_did_not_load(cli):
    cli.write("broken.so", "not a library")
    plugins = cli.json("devices", env={"TILEWRIGHT_PLUGIN_PATH": str(cli.folder)})["plugins"]
    by_file = {os.path.basename(plugin["path"]): plugin for plugin in plugins}
    assert by_file["broken.so"]["name"] is None and by_file["broken.so"]["problem"]
    assert by_file["vulkan.so"]["devices"][0]["name"] == "vulkan:0"
    assert "vulkan:0" in cli("devices").stdout


def test_operators_lists_what_a_line_may_say(cli):
    listed = {each["name"]: each for each in cli.json("operators")["operators"]}
    assert set(listed) == {line.split()[0] for line in cli("check", "--list").stdout.splitlines()}
    defaults = {each["name"]: each["default"] for each in listed["max_pool2d"]["parameters"]}
    assert (defaults["kernel_size"], defaults["ceil_mode"]) == (None, "false")
    assert re.search(r"^conv2d +input weight \[bias\].* stride ", cli("operators").stdout, re.M)
    assert re.search(r"kernel_size .*\(required\)", cli("operators", "max_pool2d").stdout)
    assert "'softmax'" in cli.refusal("operators", "sofmax")
    assert "conv2d_backward_input" in cli.refusal("operators", "conv_transpose2d")


@pytest.mark.parametrize(
    "name, advice", [("model.onnx", "tilewright.workload"), ("model.pt", "tilewright.torch.save")]
)
def test_another_framework_s_model_is_told_where_to_go(cli, name, advice):
    (cli.folder / name).write_bytes(b"\x08\x09\x12\x00\xff")
    assert advice in cli.refusal("tune", name)
    assert advice in cli.refusal("run", name, "--inputs", "in", "--outputs", "out")


@pytest.mark.parametrize("arguments", [(), ("polish",), ("cache",), ("devices", "--jsn")])
def test_a_wrong_command_is_bad_input(cli, arguments):
    assert "--help" in cli.refusal(*arguments)


def test_explain_tells_of_an_untuned_problem(cli):
    (problem,) = cli.json("explain", CONVOLUTION)["problems"]
    assert (problem["origin"], problem["us"]) == ("best guess", None)
    assert (problem["tiling"]["output_width"], problem["tiling"]["stride_height"]) == (4, 2)
    text = cli("explain", CONVOLUTION).stdout
    assert problem["winner"] in text and "output_width=4" in text
    assert problem["refusals"] and all(entry["reason"] in text for entry in problem["refusals"])


def test_bench_derives_its_rates_from_the_time(cli):
    (problem,) = cli.json("bench", CONVOLUTION, env={"TILEWRIGHT_TUNING": "off"})["problems"]
    flops, elements = 2 * 8 * 4 * 4 * 8 * 3 * 3, 8 * 9 * 9 + 8 * 8 * 3 * 3 + 8 * 4 * 4
    assert problem["tflop_per_s"] == pytest.approx(flops / problem["us"] / 1e6)
    assert problem["gb_per_s"] == pytest.approx(2 * elements / problem["us"] / 1e3)


def test_jobs_and_shards_share_a_check_without_losing_any_of_it(cli):
    check = ("check", *SUMS, "--configs", "1")
    whole = cli.json(*check, "--in-process")
    assert whole["passed"] > 0 and cli.json(*check, "--jobs", "2") == whole
    assert sum(cli.json(*check, "--shard", f"{i}/2")["passed"] for i in (0, 1)) == whole["passed"]


def test_check_takes_one_variant(cli):
    result = cli.json("check", *SUMS, "--configs", "1", "--variant", "columns")
    assert [entry["variant"] for entry in result["variants"]] == ["columns"]
    assert "colums" in cli.refusal("check", *SUMS, "--variant", "colums")


def test_the_conformance_set_has_every_operator(cli):
    listed = {line.split()[0] for line in cli("check", "--list").stdout.splitlines()}
    assert listed == {each["name"] for each in cli.json("operators")["operators"]}
