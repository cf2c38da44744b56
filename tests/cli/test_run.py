import json

import numpy as np
import pytest

DTYPES = {"F32": np.float32, "F16": np.float16, "I64": np.int64, "F64": np.float64}
UNTUNED = {"TILEWRIGHT_TUNING": "off"}
FILES = ("--inputs", "in.safetensors", "--outputs", "out.safetensors")


def save(path, **tensors):
    header, data = {}, b""
    for name, tensor in tensors.items():
        dtype = next(name for name, dtype in DTYPES.items() if dtype == tensor.dtype)
        offsets = [len(data), len(data) + tensor.nbytes]
        header[name] = {"dtype": dtype, "shape": tensor.shape, "data_offsets": offsets}
        data += tensor.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def load(path):
    raw = path.read_bytes()
    start = 8 + int.from_bytes(raw[:8], "little")
    return {
        name: np.frombuffer(raw[start:][slice(*entry["data_offsets"])], DTYPES[entry["dtype"]])
        .reshape(entry["shape"])
        .tolist()
        for name, entry in json.loads(raw[8:start]).items()
    }


@pytest.fixture(autouse=True)
def inputs(cli):
    save(
        cli.folder / "in.safetensors",
        input=np.array([[[1, 5, 2, 4]]], np.float16),
        weight=np.array([[[1, -1]]], np.float16),
        bias=np.array([10], np.float16),
        unrelated=np.zeros(3, np.float64),
    )
    return cli.folder / "in.safetensors"


@pytest.mark.parametrize(
    "call, expected",
    [
        ("conv1d", {"output": [[[6, 13, 8]]]}),
        ("max_pool1d_with_indices kernel_size=2", {"output": [[[5, 4]]], "indices": [[[1, 3]]]}),
        ("sum target=vulkan", {"output": 12}),
    ],
)
def test_picks_tensors_by_name_and_writes_the_results(cli, call, expected):
    assert cli("run", call, *FILES, env=UNTUNED).stdout == ""
    assert load(cli.folder / "out.safetensors") == expected


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["conv1d strid=2", *FILES], "stride"),
        (["sum dim=3", *FILES], "dim"),
        (["conv1d_backward_input input_size=1,1,5", *FILES], "grad_output"),
        (["sum", *FILES, "--device", "abacus"], "abacus"),
        (["sum", *FILES, "--device", "host"], "host"),
        (["sum", "--inputs", "absent", "--outputs", "out"], "absent"),
        (["sum", "--inputs", "in.safetensors", "--outputs", "absent/out"], "absent/out"),
        (["sum", "--inputs", "in.safetensors"], "--outputs"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(cli, arguments, cause):
    assert cause in cli.refusal("run", *arguments, env=UNTUNED)


def test_a_truncated_file_leaves_an_older_result_alone(cli, inputs):
    inputs.write_bytes(inputs.read_bytes()[:-1])
    cli.write("out.safetensors", "older")
    assert "truncated" in cli.refusal("run", "sum", *FILES)
    assert (cli.folder / "out.safetensors").read_text() == "older\n"


def test_a_miss_under_cache_only_is_a_failure_but_not_bad_input(cli):
    cli("run", "sum", *FILES, env={"TILEWRIGHT_TUNING": "cache-only"}, status=1)
    assert not (cli.folder / "out.safetensors").exists()


def test_a_captured_workload_lets_the_same_call_run_under_cache_only(cli):
    cli("run", "cumsum", *FILES, env=UNTUNED | {"TILEWRIGHT_CAPTURE": "captured.txt"})
    cli("tune", "captured.txt", "--budget", "0")
    cli("run", "cumsum", *FILES, env={"TILEWRIGHT_TUNING": "cache-only"})
    assert load(cli.folder / "out.safetensors") == {"output": [[[1, 6, 8, 12]]]}


def test_a_tuned_range_serves_a_length_between_its_buckets(cli, inputs):
    cli("tune", "sum input=f32[2,20..70] dim=1", "--budget", "0")
    save(inputs, input=np.ones((2, 45), np.float32))
    cli("run", "sum dim=-1", *FILES, env={"TILEWRIGHT_TUNING": "cache-only"})
    assert load(cli.folder / "out.safetensors") == {"output": [45, 45]}


def test_a_pooling_with_64_bit_positions_runs_untuned(cli, inputs):
    save(inputs, input=np.ones((1, 1, 70001), np.float32))
    cli("run", "adaptive_max_pool2d output_size=1,69000", *FILES, "--device", "vulkan", env=UNTUNED)
    assert load(cli.folder / "out.safetensors") == {"output": [[[1] * 69000]]}
