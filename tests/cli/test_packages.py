"""The main job, from each kind of package, outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

UNTUNED = {"TILEWRIGHT_TUNING": "off"}


def builds_anew(name):
    return pytest.mark.skipif(
        name not in os.environ.get("TILEWRIGHT_TEST_PACKAGES", "").split(","),
        reason=f"it builds the library again; set TILEWRIGHT_TEST_PACKAGES={name}",
    )


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def build(source, folder, **variables):
    run("cmake", "-S", source, "-B", folder, *(f"-D{n}={v}" for n, v in variables.items()))
    run("cmake", "--build", folder, "--parallel", str(os.cpu_count()))
    return folder


def build_consumer(cli, **variables):
    source = cli.root / "examples" / "first_call.cpp"
    project = cli.root / "tests" / "cli" / "consumer"
    return build(project, cli.folder / "consumer", SOURCE=source, **variables) / "application"


def assert_does_the_main_job(cli, program):
    first, second = cli(program=program), cli(program=program)
    assert "compiles: 0" not in first.stdout and "compiles: 0\ntimings: 0" in second.stdout
    assert first.stdout.splitlines()[-1] == second.stdout.splitlines()[-1]


@pytest.fixture(scope="module")
def package(build_folder, tmp_path_factory):
    """CPack's archive, unpacked where it was never meant to be."""
    folder = tmp_path_factory.mktemp("package")
    run("cpack", "--config", build_folder / "CPackConfig.cmake", "-B", folder, cwd=folder)
    (archive,) = folder.glob("*.tar.gz")
    with tarfile.open(archive) as contents:
        contents.extractall(folder / "moved", filter="data")
    (prefix,) = (folder / "moved").iterdir()
    return prefix


def test_the_command_line_finds_the_package_s_own_plugins(cli, package):
    plugins = cli.json("devices", program=package / "bin" / "tilewright")["plugins"]
    assert "vulkan" in {plugin["name"] for plugin in plugins if plugin["devices"]}
    assert all(plugin["path"].startswith(str(package)) for plugin in plugins)


def test_the_headers_include_only_each_other_and_the_standard_library(package):
    texts = "".join(header.read_text() for header in (package / "include").rglob("*.h*"))
    included = set(re.findall(r'#include [<"](.*)[>"]', texts))
    foreign = {name for name in included if not re.fullmatch(r"tilewright/.*|[a-z_]+", name)}
    assert foreign == {"stddef.h", "stdint.h"}


def test_find_package(cli, package):
    assert_does_the_main_job(cli, build_consumer(cli, CMAKE_PREFIX_PATH=package))


@pytest.mark.skipif(not shutil.which("pkg-config"), reason="pkg-config is not installed")
def test_pkg_config(cli, package):
    (description,) = package.glob("lib*/pkgconfig/tilewright.pc")
    flags = run("pkg-config", "--cflags", "--libs", description).split()
    program, source = cli.folder / "application", cli.root / "examples" / "first_call.cpp"
    run("c++", "-std=c++20", source, "-o", program, *flags, f"-Wl,-rpath,{description.parents[1]}")
    assert "result: f16[1,32,7,7]" in cli(program=program, env=UNTUNED).stdout


def test_a_backend_built_against_the_package_passes_the_check(cli, package):
    plugin = build(
        cli.root / "examples" / "host_plugin", cli.folder / "cpu", CMAKE_PREFIX_PATH=package
    )
    problems = cli.write(
        "problems.txt",
        "conv2d input=f16[1,16,6,5] weight=f16[16,16,3,3] padding=1",
        "max_pool2d_with_indices input=bf16[1,2,9,8] kernel_size=3 stride=2",
        "var_mean input=f32[3,515] dim=1",
        "var_mean input=f16[4,7,33] dim=0,2 correction=1.5",
        "softmax input=f16[3,515] dim=1",
        "cumsum input=f32[3,515]",
    )
    result = cli.json(
        *("check", problems, "--device", "cpu:1", "--configs", "1"),
        program=package / "bin" / "tilewright",
        env={"TILEWRIGHT_PLUGIN_PATH": str(plugin)},
    )
    assert {"implicit_gemm_matrix", "row_in_thread"} < {
        row["variant"] for row in result["variants"]
    }


@builds_anew("fetch")
def test_fetch_content(cli):
    commit = run("git", "rev-parse", "HEAD", cwd=cli.root).strip()
    assert_does_the_main_job(cli, build_consumer(cli, REPOSITORY=cli.root.as_uri(), TAG=commit))


@builds_anew("wheel")
def test_the_wheel_in_a_new_virtual_environment(cli):
    unoptimised = "--config-settings=cmake.build-type=None"
    pip = (sys.executable, "-m", "pip")
    run(*pip, "wheel", "--no-build-isolation", "--no-deps", unoptimised, cli.root, cwd=cli.folder)
    run(
        sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", cli.folder / "venv"
    )
    python = cli.folder / "venv" / "bin" / "python"
    cli.environment.pop("PYTHONPATH", None)
    cli("-m", "pip", "install", "--no-index", *cli.folder.glob("*.whl"), program=python)

    line = "sum input=f32[2,3] dim=1"
    cli("tune", line, "--budget", "0", program=python.with_name("tilewright"))
    script = "import numpy, tilewright; print(tilewright.Sum(dim=1)(numpy.ones((2, 3), 'f')))"
    output = cli("-c", script, program=python, env={"TILEWRIGHT_TUNING": "cache-only"}).stdout
    assert output == "[3. 3.]\n"

    # Another Python would find the system's libstdc++, so an older one must not get in first.
    newest = [
        max((int(file.suffix[1:]) for file in files if file.suffix[1:].isdigit()), default=0)
        for files in (
            Path(os.environ.get("TILEWRIGHT_ENV", "/usr")).glob("lib/libstdc++.so.6.0.*"),
            Path("/usr/lib").glob("*-linux-gnu/libstdc++.so.6.0.*"),
        )
    ]
    if newest[0] > newest[1] > 0:
        mapped = cli("-c", "print(open('/proc/self/maps').read())", program=python).stdout
        assert f"libstdc++.so.6.0.{newest[0]}" in mapped
