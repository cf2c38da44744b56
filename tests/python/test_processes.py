"""Fork, exit, Ctrl-C, and the application's other threads."""

import signal
import subprocess
import sys
import textwrap
import threading

import pytest
import tilewright
import torch

PRELUDE = """
import os, sys, threading, time, numpy, tilewright
ones = lambda length: numpy.ones((3, length), "f4")
"""


def start(program):
    return subprocess.Popen(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(program)],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def output_of(process):
    try:
        output = process.communicate(timeout=120)[0]
    finally:
        process.kill()
    assert process.returncode == 0
    return output


def test_a_forked_child_works_or_names_fork_and_exits():
    program = """
        total = tilewright.Sum(runtime=tilewright.Runtime(tuning="background"))
        for _ in range(2):
            if os.fork() == 0:
                try:
                    print(total(ones(5)))
                except tilewright.Error as error:
                    print("fork" in str(error))
                sys.exit()
            assert os.wait()[1] == 0
            print(total(ones(7)), flush=True)
    """
    assert output_of(start(program)).split() == ["15.0", "21.0", "True", "21.0"]


@pytest.mark.parametrize("step", [0, 1], ids=["warm", "first"])
def test_exit_during_a_daemon_threads_calls(step):
    program = f"""
        softmax, begun = tilewright.Softmax(-1), threading.Event()
        def work():
            for n in range(10**9):
                softmax(ones(9 + n * {step}))
                begun.set()
        threading.Thread(target=work, daemon=True).start()
        begun.wait()
        time.sleep(0.05)
        print("done")
    """
    assert output_of(start(program)) == "done\n"


@pytest.mark.parametrize(
    ("tuning", "wait"),
    [("background", "runtime.wait_for_tuning()"), ("first-call", "call()")],
)
def test_ctrl_c_reaches_a_thread_that_waits_for_tuning(tuning, wait):
    program = f"""
        runtime = tilewright.Runtime(tuning="{tuning}", cache_path="", budget_seconds=1000)
        conv = tilewright.Conv2d(runtime=runtime)
        call = lambda: conv(numpy.ones((1, 16, 9, 9), "f4"), numpy.ones((16, 16, 3, 3), "f4"))
        tilewright.Sum(runtime=tilewright.Runtime(tuning="off"))(ones(3))  # opens the device
        if "{tuning}" == "background":
            call()
        threading.Timer(0.05, os.kill, (os.getpid(), 2)).start()
        try:
            {wait}
        except KeyboardInterrupt:
            print(runtime.statistics()["problems_tuned"])
    """
    assert output_of(start(program)) == "0\n"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_another_thread_may_wait_for_the_device_during_a_first_call():
    total = tilewright.Sum(1, runtime=tilewright.Runtime(cache_path=""))
    x = torch.ones(64, 3000, device="cuda")
    results = []
    tuning = threading.Thread(target=lambda: results.append(total(x)))
    tuning.start()
    while tuning.is_alive():
        torch.cuda.synchronize()
    assert (results[0] == 3000).all()
