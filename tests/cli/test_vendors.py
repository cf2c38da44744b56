"""Other drivers, GPUs and compilers than this machine's, through stand-ins."""

import re
import shutil

import pytest

LINE = "sum input=f32[64,8] dim=0"
ROWS = "softmax input=f32[1,65536] dim=1"


@pytest.fixture
def driver(cli):
    """The variables for a driver of CUDA `version` with one GPU."""
    if not (cli.build / "lib/tilewright-plugins/cuda.so").exists():
        pytest.skip("the CUDA backend was not built")

    def variables(version=12020, architecture=80, model="Stand-in"):
        return {
            "LD_LIBRARY_PATH": str(cli.build / "tests/plugins/cuda"),
            "STAND_IN_VERSION": str(version),
            "STAND_IN_ARCHITECTURE": str(architecture),
            "STAND_IN_MODEL": model,
        }

    return variables


def plant(cli, path):
    """A library that loads and has none of a compiler's functions, so that errors name it."""
    planted = cli.folder / path
    planted.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(cli.build / "lib/libcompiler_stand_in.so", planted)
    return str(planted)


def compile_for(cli, target, env, line=LINE):
    """The exit status and all that was printed."""
    with cli.start("compile", "--target", target, line, env=env) as process:
        said = "".join(process.communicate(timeout=300))
    if "is not installed" in said:
        pytest.skip(f"there is no compiler for {target}")
    return process.returncode, said


@pytest.mark.parametrize(
    ("architecture", "target", "is_usable"),
    [(70, "sm_70", False), (75, "sm_75", True), (90, "sm_90a", True), (130, "sm_130", True)],
)
def test_driver_535_will_do(cli, driver, architecture, target, is_usable):
    plugins = cli.json("devices", env=driver(architecture=architecture))["plugins"]
    ((device,),) = (each["devices"] for each in plugins if each["name"] == "cuda")
    assert (device["driver"], device["target"]) == ("CUDA 12.2", target)
    assert ("Turing" not in str(device)) == is_usable


def test_a_mig_slice_is_offered_only_the_clusters_that_it_holds(cli, driver):
    def largest(model):
        env = driver(architecture=90, model=model)
        text = cli("explain", "--device", "cuda", ROWS, env=env).stdout
        return max(int(size) for size in re.findall(r"cluster=(\d+)", text))

    assert largest("H100") > 4
    assert largest("H100 MIG 1g.10gb") == 4


def test_nvrtc_is_chosen_by_the_drivers_version(cli, driver):
    older = plant(cli, "cuda/lib64/libnvrtc.so.12")
    home = {"CUDA_HOME": str(cli.folder / "cuda")}
    assert older in compile_for(cli, "sm_80", driver(12020) | home)[1]
    assert compile_for(cli, "sm_80", driver(13000) | home)[0] == 0


def test_nvrtc_is_found_in_the_wheels_beside_the_plugin(cli, driver):
    wheel = plant(cli, "site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12")
    plugins = cli.folder / "site-packages/tilewright/plugins"
    plugins.mkdir(parents=True)
    shutil.copy(cli.build / "lib/tilewright-plugins/cuda.so", plugins)
    assert (
        wheel in compile_for(cli, "sm_80", driver() | {"TILEWRIGHT_PLUGIN_PATH": str(plugins)})[1]
    )


@pytest.mark.parametrize("target", ["sm_75", "sm_103", "sm_110", "sm_121"])
def test_other_gpus_are_targets(cli, driver, target):
    line = "max_pool2d input=bf16[1,2,8,8] kernel_size=2"
    status, said = compile_for(cli, target, driver(13000), line)
    assert status == 0, said


def test_a_gpu_that_is_newer_than_nvrtc_gets_ptx(cli, driver):
    env = driver(13000, architecture=990) | {
        "TILEWRIGHT_CUDA_DUMP": ".",
        "TILEWRIGHT_TUNING": "off",
    }
    # The stand-in runs nothing, so only what was compiled tells.
    with cli.start("bench", "--device", "cuda", LINE, env=env) as process:
        process.communicate(timeout=300)
    dumped = [path.read_text() for path in cli.folder.glob("*.ptx")]
    assert dumped and all(".target sm_1" in text for text in dumped)
    assert not list(cli.folder.glob("*.cubin"))


def test_hiprtc_comes_from_beside_the_runtime_or_else_from_rocm_path(cli):
    env = {"ROCM_PATH": str(cli.folder / "rocm")}
    installed = plant(cli, "rocm/lib/libhiprtc.so.7")
    assert installed in compile_for(cli, "gfx942", env)[1]
    env["TILEWRIGHT_HIP_LIBRARY"] = plant(cli, "torch/lib/libamdhip64.so")
    beside = plant(cli, "torch/lib/libhiprtc.so")
    assert beside in compile_for(cli, "gfx942", env)[1]
