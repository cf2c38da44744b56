"""TILEWRIGHT_RESNET_WEIGHTS and TILEWRIGHT_RESNET_PHOTOGRAPH name real ones to test with."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import tilewright
import torch
from resnet_model import Network, folded, random_state
from torch.nn import functional

PROGRAM = Path(tilewright.__file__).parents[2] / "bin" / "example_resnet"
SAVE = Path(__file__).parents[2] / "examples" / "resnet" / "save.py"
STORED_DTYPES = {"F32": torch.float32, "F16": torch.float16}


def write_safetensors(path, state):
    header, data = {}, b""
    for name, tensor in state.items():
        offsets = [len(data), len(data) + tensor.nbytes]
        header[name] = {"dtype": "F32", "shape": tensor.shape, "data_offsets": offsets}
        data += tensor.numpy().tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def read_safetensors(path):
    raw = Path(path).read_bytes()
    start = 8 + int.from_bytes(raw[:8], "little")
    state = {}
    for name, entry in json.loads(raw[8:start]).items():
        if dtype := STORED_DTYPES.get(entry.get("dtype")):
            data = bytearray(raw[slice(*(start + offset for offset in entry["data_offsets"]))])
            state[name] = torch.frombuffer(data, dtype=dtype).view(entry["shape"]).float()
    return state


def write_jpeg(path, width, height):
    pixels = torch.randint(256, (height, width, 3), dtype=torch.uint8).numpy().tobytes()
    ppm = f"P6 {width} {height} 255\n".encode() + pixels
    subprocess.run(["cjpeg", "-outfile", path], input=ppm, check=True)


def read_jpeg(path):
    ppm = subprocess.run(["djpeg", "-rgb", path], capture_output=True, check=True).stdout
    _, size, _, pixels = ppm.split(b"\n", 3)
    width, height = map(int, size.split())
    x = torch.frombuffer(bytearray(pixels), dtype=torch.uint8).view(1, height, width, 3) / 255
    x = (x - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    side = min(width, height)
    x = x.narrow(1, (height - side) // 2, side).narrow(2, (width - side) // 2, side)
    return functional.adaptive_avg_pool2d(x.permute(0, 3, 1, 2), 224)


class RoundedNetwork(Network):
    """PyTorch in f32, with weights and layer outputs stored in f16 as the example stores them."""

    def __init__(self, state):
        halves = folded(state, torch.contiguous_format)
        super().__init__({name: tensor.float() for name, tensor in halves.items()})

    def layer(self, *arguments, **named):
        return super().layer(*arguments, **named).half().float()


def expect_pytorchs_top_five(weights, photograph):
    with tempfile.NamedTemporaryFile() as network:
        subprocess.run([sys.executable, SAVE, weights, network.name], check=True)
        command = [PROGRAM, network.name, photograph]
        output = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    rows = [line.split() for line in output.stdout.decode().splitlines()]
    state, image = read_safetensors(weights), read_jpeg(photograph)
    classes = Network(state)(image)[0].topk(5).indices
    assert [int(row[0]) for row in rows] == classes.tolist()
    chances = RoundedNetwork(state)(image)[0].softmax(0)[classes]
    percentages = [float(row[1].rstrip("%")) for row in rows]
    assert percentages == pytest.approx((100 * chances).tolist(), rel=0.03, abs=0.01)


@pytest.fixture
def small_state():
    torch.manual_seed(0)
    state = random_state(depths=(1, 1), width=4)
    state["fc.weight"] *= 8  # keeps the likeliest classes well apart
    return state


@pytest.mark.skipif(not (PROGRAM.exists() and shutil.which("cjpeg")), reason="needs libjpeg-turbo")
class TestTheExample:
    def test_with_a_small_random_network(self, small_state, tmp_path):
        write_safetensors(tmp_path / "weights", small_state)
        write_jpeg(tmp_path / "photograph", 301, 240)
        expect_pytorchs_top_five(tmp_path / "weights", tmp_path / "photograph")

    def test_with_real_weights(self):
        files = [os.environ.get(f"TILEWRIGHT_RESNET_{name}") for name in ("WEIGHTS", "PHOTOGRAPH")]
        if not all(files):
            pytest.skip("no real weights and photograph are named")
        expect_pytorchs_top_five(*files)

    def test_a_file_that_is_no_jpeg_is_bad_input(self):
        result = subprocess.run([PROGRAM, __file__, __file__], capture_output=True, check=False)
        assert result.returncode == 2
        assert b"JPEG" in result.stderr
