import pytest

SUMS = ("sum input=f32[4,16] dim=1", "sum input=f32[4,32] dim=1")


def winners(cli, path="cache.sqlite"):
    return sorted(entry["line"] for entry in cli.json("cache", "list", "--cache", path)["winners"])


@pytest.fixture
def tuned(cli):
    cli("tune", SUMS[0], "--budget", "0")


def test_verify_lists_what_a_workload_lacks(cli, tuned):
    workload = cli.write("workload.txt", *SUMS)
    assert "0 faults" in cli("cache", "verify").stdout
    verdict = cli.json("cache", "verify", "--workload", workload, status=1)
    assert verdict == {"faults": [], "uncovered": [f"workload.txt:2: {SUMS[1]}"]}


def test_an_exported_cache_serves_from_beneath_an_empty_one(cli, tuned):
    cli("cache", "export", "shipped.sqlite")
    shipped = {"TILEWRIGHT_CACHE_READONLY": "shipped.sqlite", "TILEWRIGHT_TUNING": "cache-only"}
    result = cli.json("bench", SUMS[0], "--cache", "empty.sqlite", env=shipped)
    assert result["problems"][0]["origin"] == "cached"


def test_prune_goes_by_age_and_by_size(cli, tuned):
    cli("cache", "prune", "--max-age", "1d", "--max-size", "1GB")
    assert winners(cli) == [SUMS[0]]
    cli("cache", "prune", "--max-size", "1KiB")
    assert winners(cli) == []


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["list", "--cache", "absent.sqlite"], "absent.sqlite"),
        (["list", "--cache", "notes.txt"], "notes.txt"),
        (["merge", "notes.txt"], "notes.txt"),
        (["prune"], "--max-size"),
        (["prune", "--max-age", "30"], "unit"),
    ],
)
def test_bad_input(cli, arguments, cause):
    cli.write("notes.txt", "not a cache " * 100)
    assert cause in cli.refusal("cache", *arguments)


@pytest.mark.parametrize("target", ["sm_90a", "spirv"])
def test_compile_needs_no_device(cli, target):
    cli("compile", "--target", target, SUMS[0])
    (entry,) = cli.json("cache", "list")["winners"]
    assert (entry["target"], entry["device"], entry["us"]) == (target, None, None)
    assert entry["binary_bytes"] > 0


def test_a_compiled_cache_serves_a_new_model_and_a_new_length(cli):
    cli("compile", "--target", "gfx942", SUMS[0])
    (entry,) = cli.json("cache", "list")["winners"]
    assert (entry["target"], entry["device"]) == ("gfx942", None)
    stand_in = {"TILEWRIGHT_HIP_LIBRARY": str(cli.build / "lib" / "libhip_stand_in.so")}
    lengths = "sum input=f32[4,15..70] dim=1"
    cli("cache", "verify", "--device", "rocm", "--workload", lengths, env=stand_in)


def test_compile_stores_the_typical_guess_whatever_devices_are_here(cli):
    line = "conv2d input=f16[8,64,32,32] weight=f16[64,64,3,3] padding=1"

    def guesses(cache, env):
        report = cli.json("compile", "--target", "spirv", "--cache", cache, line, env=env)
        (entry,) = cli.json("cache", "list", "--cache", cache)["winners"]
        return {report["problems"][0]["winner"], f"{entry['variant']} {entry['config']}"}

    (typical,) = guesses("bare.sqlite", {"VK_DRIVER_FILES": str(cli.folder / "none.json")})
    assert guesses("here.sqlite", {}) == {typical}
    cli("cache", "verify", "--cache", "here.sqlite", "--device", "vulkan", "--workload", line)


def test_an_unknown_target_is_bad_input(cli):
    assert "gfx9999" in cli.refusal("compile", "--target", "gfx9999", SUMS[0])


def test_a_transposed_convolutions_two_lengths_move_in_step(cli):
    line = "conv1d_backward_input grad_output=f32[1,2,{}] weight=f32[2,2,4] input_size=1,2,{}"
    line += " stride=2 padding=1 # up"
    rows = cli.json("tune", line.format("5..9", "10..18"), "--budget", "0")["problems"]
    assert [row["label"] for row in rows] == ["up [1,2,5]", "up [1,2,8]", "up [1,2,9]"]
    cli("cache", "verify", "--workload", line.format(7, 14))
    cli("cache", "verify", "--workload", line.format(10, 20), status=1)


def test_a_target_stands_in_for_a_device_that_is_absent(cli):
    line, target = "softmax input=f32[3,50] dim=1", ("--target", "spirv")
    assert cli.json("explain", line, "--target", "sm_80")["problems"][0]["origin"] == "best guess"
    cli("compile", line, *target)
    assert cli.json("explain", line, *target)["problems"][0]["origin"] == "untimed"
    cli("cache", "verify", *target, "--workload", line)
    cli("cache", "verify", "--target", "sm_80", "--workload", line, status=1)
