"""The commands on a saved network."""

import json
import re
from typing import Any

import numpy as np
import pytest
from test_run import load, save

GRAPH = """
input %x f32[2,2,1,3]:channels_last free=0
constant %w
%conv = conv2d input=%x weight=%w
%act = elementwise expression=relu(a) a=%conv
%total = sum input=%act dim=1,2,3
output y %total
"""
NET = "net.safetensors"
FILES = ("--inputs", "in.safetensors", "--outputs", "out.safetensors")
SHIPPED = {"TILEWRIGHT_TUNING": "cache-only"}


@pytest.fixture(autouse=True)
def network(cli: Any) -> None:
    weight = np.array([1, -1], np.float32).tobytes()
    header = {
        "__metadata__": {"tilewright.format": "1", "tilewright.graph": GRAPH},
        "w": {"dtype": "F32", "shape": [1, 2, 1, 1], "data_offsets": [0, len(weight)]},
    }
    text = json.dumps(header).encode()
    (cli.folder / NET).write_bytes(len(text).to_bytes(8, "little") + text + weight)
    x = np.array([[[[5, 1, 4]], [[2, 3, 0]]]] * 3, np.float32)
    save(cli.folder / "in.safetensors", x=x)


def test_a_tuned_network_runs_from_its_cache_alone(cli: Any) -> None:
    shape = ("--shape", "x=3,2,1,3")
    cli("cache", "verify", "--workload", NET, status=2)
    cli("tune", *shape, NET, "--budget", "0", "--report", "report.html")
    assert "conv + act" in (cli.folder / "report.html").read_text(encoding="utf-8")
    cli("cache", "verify", "--workload", NET, *shape)
    cli("cache", "verify", "--workload", NET, status=1)
    cli("run", NET, *FILES, env=SHIPPED)
    assert load(cli.folder / "out.safetensors") == {"y": [7, 7, 7]}

    (timed,) = cli.json("bench", NET, *shape, env=SHIPPED)["networks"]
    assert timed["us"] > 0 and all(step["us"] and step["floor_us"] for step in timed["steps"])
    whole = cli.json("bench", "--whole", NET, *shape, env=SHIPPED)
    assert not whole["problems"] and whole["networks"][0]["us"] > 0
    mixed = cli("bench", "--whole", NET, "sum input=f32[4]", status=2)
    assert "only networks" in mixed.stderr


def test_a_floor_counts_arithmetic(cli: Any) -> None:
    graph = "input %a f32[128,128] free=0\ninput %b f32[128,128]\n%c = matmul input=%a other=%b"
    metadata = {"tilewright.format": "1", "tilewright.graph": graph + "\noutput c %c"}
    text = json.dumps({"__metadata__": metadata}).encode()
    (cli.folder / NET).write_bytes(len(text).to_bytes(8, "little") + text)
    shapes = ("--shape", "a=128,128", "--shape", "a=384,128")
    result = cli.json("bench", NET, *shapes, "--device", "vulkan", env={"TILEWRIGHT_TUNING": "off"})
    if "llvmpipe" not in result["problems"][0]["model"]:
        pytest.skip("on a GPU, so small a product is bound by its launch")
    (small,), (large,) = (each["steps"] for each in result["networks"])
    assert small["floor_set_by"] == large["floor_set_by"] == "compute"
    assert large["floor_us"] == pytest.approx(3 * small["floor_us"])  # its bytes grow by 7/3


def test_explain_shows_what_was_fused_for_each_shape(cli: Any) -> None:
    shapes = ("--shape", "x=1,2,1,3", "--shape", "x=5,2,1,3")
    networks = cli.json("explain", NET, *shapes)["networks"]
    assert [re.findall(r"\[(\d)", each["title"]) for each in networks] == [["1"], ["5"]]
    steps = [(step["nodes"], step["sources"]) for step in networks[0]["steps"]]
    assert steps == [(["conv", "act"], []), (["total"], [0])]
    assert "conv + act" in cli("explain", NET).stdout


def test_a_compiled_network_is_covered(cli: Any) -> None:
    cli("compile", "--target", "spirv", NET)
    cli("cache", "verify", "--device", "vulkan", "--workload", NET)


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (("tune", NET, "--shape", "z=1"), "the inputs are x"),
        (("tune", NET, "--shape", "x=1,,3"), "--shape"),
        (("tune", NET, "--shape", "x=1,7,1,3"), NET),
        (("tune", "in.safetensors"), "no network"),
        (("tune", "sum input=f32[4]", "--shape", "x=1"), "none is given"),
        (("run", NET, "--inputs", "in.safetensors", "--outputs", NET), "would overwrite"),
        (("run", NET, "--inputs", NET, "--outputs", "out"), "'x'"),
    ],
)
def test_bad_input(cli: Any, arguments: tuple[str, ...], cause: str) -> None:
    assert cause in cli.refusal(*arguments)


def test_a_range_of_sizes_ships_alone(cli: Any) -> None:
    shape, other = ("--shape", "x=2..4,2,1,3"), "cumsum input=f32[7]"
    cli("tune", NET, other, *shape, "--budget", "0")
    cli("cache", "export", "--workload", NET, *shape, "shipped.sqlite")
    shipped = ("--cache", "shipped.sqlite")
    cli("cache", "verify", *shipped, "--workload", NET, *shape)
    cli("cache", "verify", *shipped, "--workload", NET, "--shape", "x=2..5,2,1,3", status=1)
    cli("cache", "verify", *shipped, "--workload", other, status=1)
    cli("run", NET, *FILES, *shipped, env=SHIPPED)
    assert load(cli.folder / "out.safetensors") == {"y": [7, 7, 7]}
    assert "goes up" in cli.refusal("tune", NET, "--shape", "x=4..2,2,1,3")
