import contextlib
import html.parser
import json
import os
import pty
import shutil
import signal
import time

import pytest

SOFTMAX = "softmax input=f32[4,64] dim=-1"
SUMS = [f"sum input=f32[4,{length}] dim=1" for length in (16, 32, 48)]
QUICKLY = ("--budget", "0")


def lines_of(rows):
    return [row["line"] for row in rows]


def test_an_exhaustive_search_times_every_candidate_and_is_not_repeated(cli):
    (first,) = cli.json("tune", f"{SOFTMAX}  # scores", "--exhaustive")["problems"]
    times = {candidate["text"]: candidate["us"] for candidate in first["candidates"]}
    assert (first["label"], first["line"], first["origin"]) == ("scores", SOFTMAX, "tuned")
    assert len(times) > 1 and None not in times.values()
    assert first["us"] == times[first["winner"]] == min(times.values())
    assert first["best_guess_us"] == times[first["best_guess"]]

    table = cli("tune", SOFTMAX, "--exhaustive").stdout
    assert first["winner"] in table and "1 cached" in table
    (explained,) = cli.json("explain", SOFTMAX)["problems"]
    assert (explained["winner"], explained["origin"]) == (first["winner"], "cached")
    assert len(explained["candidates"]) == len(times)


def test_every_bad_line_is_reported_before_any_tuning(cli):
    cli.write("a.txt", SOFTMAX, "", "sofmax input=f32[4]")
    cli.write("b.txt", "sum input=f32[4] keepdims=true")
    message = cli.refusal("tune", "a.txt", "b.txt", "sum input=f32[4] dim=2", "absent.txt")
    for part in ("a.txt:3", "'softmax'", "b.txt:1", "'keepdim'", "argument 3", "absent.txt"):
        assert part in message


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["empty.txt"], "no problem line"),
        (["."], "directory"),
        (["/dev/zero"], "not text"),
        ([SOFTMAX, "--device", "vulkan:99"], "vulkan:99"),
        ([SOFTMAX, "--budget", "nan"], "--budget"),
        ([SOFTMAX, "--shard", "2/2"], "--shard"),
        ([SOFTMAX, "--shard", "auto"], "no rank"),
        ([SOFTMAX, "--report", "absent/report.html"], "absent/report.html"),
        (["sum input=f32[1000000,1000000]"], "split the problem"),
    ],
)
def test_bad_input(cli, arguments, cause):
    cli.write("empty.txt", "# only a comment")
    assert cause in cli.refusal("tune", *arguments)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_it_goes_on_after_an_interruption(cli, stop):
    workload = cli.write("workload.txt", SUMS[0], SOFTMAX)
    command = ("tune", workload, "--device", "faulty", "--json", *QUICKLY)
    with cli.start(*command, env=cli.faulty("hang")) as process:
        while not (cli.folder / "fault").exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(stop)
        output, errors = process.communicate()
    assert process.returncode == 1 and "1 of 2" in errors
    assert not json.loads(output)["complete"]

    resumed = json.loads(cli(*command, env=cli.faulty("hang")).stdout)
    assert [problem["origin"] for problem in resumed["problems"]] == ["cached", "tuned"]


def test_a_terminal_gets_a_bar_with_the_time_left(cli):
    screen, terminal = pty.openpty()
    shown = b""
    with cli.start("tune", *SUMS, "--budget", "0.3", stderr=terminal) as process:
        os.close(terminal)
        with contextlib.suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert process.returncode == 0
    assert b"[#" in shown and b" left: " in shown and shown.endswith(b"\x1b[K")


def test_labels_stay_text_in_json_sql_and_the_report(cli):
    label = "<script>é</script> \"&amp; '); DROP TABLE winners; --"
    result = cli.json("tune", f"{SOFTMAX} # {label}", "--report", "report.html", *QUICKLY)
    assert result["problems"][0]["label"] == label
    assert lines_of(cli.json("cache", "list")["winners"]) == [SOFTMAX]

    tags, attributes, texts = set(), set(), []
    page = html.parser.HTMLParser()
    page.handle_starttag = lambda tag, given: (tags.add(tag), attributes.update(dict(given)))
    page.handle_data = texts.append
    page.feed((cli.folder / "report.html").read_text(encoding="utf-8"))
    assert label in texts and {"svg", "circle", "table"} <= tags
    assert any(text.startswith("f32 GEMM of") for text in texts)
    assert "script" not in tags and not attributes & {"src", "href"}


@pytest.mark.parametrize(
    "shard, variables",
    [("1/2", {}), ("auto", {"SLURM_PROCID": "1", "SLURM_NTASKS": "2", "SLURM_LOCALID": "1"})],
)
def test_a_shard_takes_its_share_of_standard_input(cli, shard, variables):
    result = cli.json("tune", "-", "--shard", shard, *QUICKLY, stdin="\n".join(SUMS), env=variables)
    assert lines_of(result["problems"]) == [SUMS[1]]


@pytest.mark.skipif(not shutil.which("mpirun"), reason="mpirun is not installed")
def test_ranks_of_mpirun_tune_parts_that_merge_into_the_whole(cli):
    workload = cli.write("workload.txt", *SUMS)
    tune = ("tune", workload, "--shard", "auto", "--cache", "part-{shard}.sqlite", *QUICKLY)
    launch = ("--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", "2")
    cli(*launch, cli.program, *tune, program="mpirun")
    assert lines_of(cli.json("cache", "list", "--cache", "part-1.sqlite")["winners"]) == [SUMS[1]]
    assert cli.json("cache", "merge", "part-0.sqlite", "part-1.sqlite")["winners"] == 3
    cli("cache", "verify", "--workload", workload)
