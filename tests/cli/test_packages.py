"""The main job, from each kind of package, with the system's own compiler and libraries."""

import os
import re
import shutil
import subprocess
import sys
import tarfile

import pytest

UNTUNED = {"TILEWRIGHT_TUNING": "off"}
SYSTEM = {"PATH": "/usr/bin:/bin"}
# The newest symbol versions that both Ubuntu 22.04 and Debian 12 have.
OLDEST_SYSTEM = {"GLIBC": (2, 35), "GLIBCXX": (3, 4, 30), "CXXABI": (1, 3, 13), "GCC": (12, 0, 0)}

needs_a_system_compiler = pytest.mark.skipif(
    not shutil.which("c++", path=SYSTEM["PATH"]), reason="the system has no compiler of its own"
)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def build(source, folder, env=None, **variables):
    cmake = shutil.which("cmake")
    run(cmake, "-S", source, "-B", folder, *(f"-D{n}={v}" for n, v in variables.items()), env=env)
    run(cmake, "--build", folder, "--parallel", str(os.cpu_count()), env=env)
    return folder


def build_consumer(cli, **variables):
    source = cli.root / "examples" / "first_call.cpp"
    project = cli.root / "tests" / "cli" / "consumer"
    return build(project, cli.folder / "consumer", SOURCE=source, **variables) / "application"


def assert_does_the_main_job(cli, program):
    first, second = cli(program=program), cli(program=program)
    assert "compiles: 0" not in first.stdout and "compiles: 0\ntimings: 0" in second.stdout
    assert first.stdout.splitlines()[-1] == second.stdout.splitlines()[-1]


def assert_stands_alone(prefix):
    """No binary looks outside `prefix`, or asks more of the system than the oldest one has."""
    if os.environ.get("TILEWRIGHT_ENV") == "system":
        return  # it was built from this system's packages, for this system
    objdump = run("g++", "-print-prog-name=objdump").strip()
    binaries = [
        file
        for file in prefix.rglob("*")
        if file.is_file() and (".so" in file.suffixes or file.parent.name == "bin")
    ] + list(prefix.rglob("kernel-compiler"))
    assert len(binaries) > 5
    for binary in binaries:
        headers = run(objdump, "--private-headers", binary)
        for path in re.findall(r"^ *(?:RPATH|RUNPATH) +(.*)", headers, re.M):
            assert all(folder.startswith("$ORIGIN") for folder in path.split(":")), binary
        for library, version in re.findall(r" (GLIBC|GLIBCXX|CXXABI|GCC)_([\d.]+)$", headers, re.M):
            assert tuple(map(int, version.split("."))) <= OLDEST_SYSTEM[library], binary


def assert_has_the_provider(cli, prefix, **options):
    if not (cli.build / "lib" / "libtilewright_onnxruntime.so").exists():
        return  # the build had no headers for it
    script = "from tilewright.onnxruntime import *; register(); print(library_path())"
    assert cli("-c", script, **options).stdout.startswith(str(prefix))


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


def test_the_package_has_the_provider(cli, package):
    path = {"PYTHONPATH": str(package / "python")}
    assert_has_the_provider(cli, package, program=sys.executable, env=path)


def test_the_package_stands_alone(cli, package):
    assert_stands_alone(package)
    cli.environment = SYSTEM | {"LD_DEBUG": "libs"}
    said = cli("check", "sum input=f32[2,3]", program=package / "bin" / "tilewright").stderr
    loaded = re.findall(r"calling init: (.*)", said)
    assert any("libtilewright" in path for path in loaded)
    assert [path for path in loaded if not path.startswith((str(package), "/lib", "/usr/"))] == []


def test_the_headers_include_only_each_other_and_the_standard_library(package):
    texts = "".join(header.read_text() for header in (package / "include").rglob("*.h*"))
    included = set(re.findall(r'#include [<"](.*)[>"]', texts))
    foreign = {name for name in included if not re.fullmatch(r"tilewright/.*|[a-z_]+", name)}
    assert foreign == {"stddef.h", "stdint.h"}


@needs_a_system_compiler
def test_find_package(cli, package):
    assert_does_the_main_job(cli, build_consumer(cli, env=SYSTEM, CMAKE_PREFIX_PATH=package))


@needs_a_system_compiler
@pytest.mark.skipif(not shutil.which("pkg-config"), reason="pkg-config is not installed")
def test_pkg_config(cli, package):
    (description,) = package.glob("lib*/pkgconfig/tilewright.pc")
    flags = run("pkg-config", "--cflags", "--libs", description).split()
    program, source = cli.folder / "application", cli.root / "examples" / "first_call.cpp"
    flags.append(f"-Wl,-rpath,{description.parents[1]}")
    run("c++", "-std=c++20", source, "-o", program, *flags, env=SYSTEM)
    assert "result: f16[1,32,7,7]" in cli(program=program, env=UNTUNED).stdout


@needs_a_system_compiler
def test_a_backend_built_against_the_package_passes_the_check(cli, package):
    source = cli.root / "examples" / "host_plugin"
    plugin = build(source, cli.folder / "cpu", env=SYSTEM, CMAKE_PREFIX_PATH=package)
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
        env=SYSTEM | {"TILEWRIGHT_PLUGIN_PATH": str(plugin)},
    )
    assert {"implicit_gemm_matrix", "row_in_thread"} < {
        row["variant"] for row in result["variants"]
    }


@pytest.mark.skipif(
    os.environ.get("TILEWRIGHT_TEST_PACKAGES") != "fetch",
    reason="it builds the library again; scripts/soak fetch runs it",
)
def test_fetch_content(cli):
    commit = run("git", "rev-parse", "HEAD", cwd=cli.root).strip()
    assert_does_the_main_job(cli, build_consumer(cli, REPOSITORY=cli.root.as_uri(), TAG=commit))


def test_the_wheel_in_a_new_virtual_environment(cli):
    pytest.importorskip("scikit_build_core")
    reuse = {
        "CMAKE_CXX_COMPILER_LAUNCHER": str(cli.root / "tests" / "cli" / "reuse_object"),
        "TILEWRIGHT_BUILD_DIR": str(cli.build),
    }
    pip_wheel = (sys.executable, "-m", "pip", "wheel", "--no-build-isolation", "--no-deps")
    run(*pip_wheel, cli.root, cwd=cli.folder, env=os.environ | reuse)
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

    (installed,) = (cli.folder / "venv").glob("lib/*/site-packages")
    assert {each.name.split("-")[0] for each in installed.iterdir()} == {"tilewright"}
    assert_stands_alone(installed)
    assert_has_the_provider(cli, installed, program=python)
