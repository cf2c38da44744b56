"""The switches for people who write kernels. They need a vendor's compiler, but no device."""

import re

import pytest

LINE = "sum input=f32[64,8] dim=0"


def compile_for(cli, target, **variables):
    with cli.start("compile", "--target", target, LINE, env=variables) as process:
        output, errors = process.communicate(timeout=300)
    if re.search("is not installed|is no target", output + errors):
        pytest.skip(f"there is no compiler for {target}")
    assert process.returncode == 0, output + errors
    return errors


@pytest.mark.parametrize(
    ("target", "report"),
    [
        ("sm_80", r"Used \d+ registers.*; \d+ bytes stack frame, \d+ bytes spill stores"),
        ("gfx942", r"VGPRs: \d+; VGPRs Spill: \d+"),
    ],
)
def test_spills_are_reported_although_the_kernels_are_cached(cli, target, report):
    assert "spill" not in compile_for(cli, target).lower()
    errors = compile_for(cli, target, TILEWRIGHT_REPORT_SPILLS="1")
    assert re.search(f"reduction_.* for {target}: {report}", errors), errors


def test_binaries_with_line_information_are_cached_apart(cli):
    def compiled(**variables):
        """Whether each binary that had to be compiled has line tables."""
        compile_for(cli, "sm_80", TILEWRIGHT_CUDA_DUMP=".", **variables)
        found = set()
        for path in cli.folder.glob("*.cubin"):
            found.add(b".nv_debug_line_sass" in path.read_bytes())
            path.unlink()
        return found

    assert compiled(TILEWRIGHT_LINE_INFO="1") == {True}
    assert compiled() == {False}
    assert compiled() == compiled(TILEWRIGHT_LINE_INFO="1") == set()


def test_the_signatures_for_own_kernels_are_those_of_the_sources(cli):
    page = (cli.root / "docs/own-kernels.md").read_text()
    signatures = re.findall(
        r"^(\w+ \w+\(.*?\));", re.search(r"```c\n(.*?)```", page, re.S)[1], re.M
    )
    files = (
        "kernel_sources/common/types.kernel",
        "kernel_sources/common/elements.kernel",
        "plugins/cuda/prelude.cu",
    )
    sources = "".join((cli.root / each).read_text() for each in files)
    assert len(signatures) > 20
    assert [each for each in signatures if f"FN {each} {{" not in sources] == []
