"""A candidate that is wrong, or takes its process down, is named, and the work goes on."""

import pytest

PROBLEMS = ("softmax input=f32[4,64] dim=-1", "sum input=f32[4,16] dim=1")
FAULTS = [("crash", "died"), ("hang", "hung"), ("lose", "faulted"), ("skip", "")]


def options_for(how):
    return ("--device", "faulty", *(("--timeout", "5") if how == "hang" else ()))


@pytest.mark.parametrize("how, cause", FAULTS)
def test_check(cli, how, cause):
    command = ("check", *PROBLEMS, "--configs", "1", *options_for(how))
    hit = cli.json(*command, env=cli.faulty(how), status=1)
    spared = cli.json(*command, env=cli.faulty(how))
    (failure,) = hit["failures"]
    assert failure["line"] == PROBLEMS[0] and failure["candidate"] and cause in failure["reason"]
    assert hit["complete"] and hit["passed"] == spared["passed"] - 1


@pytest.mark.parametrize("how, cause", FAULTS)
def test_tune(cli, how, cause):
    result = cli.json("tune", *PROBLEMS, "--budget", "0", *options_for(how), env=cli.faulty(how))
    softmax, following = result["problems"]
    (dropped,) = (entry for entry in softmax["candidates"] if entry["status"] == "failed")
    assert cause in dropped["reason"]
    assert softmax["us"] > 0 and softmax["winner"] != dropped["text"]
    assert following["origin"] == "tuned"

    explained = cli.json("explain", PROBLEMS[0], "--device", "faulty", env=cli.faulty(how))
    kept = {entry["text"]: entry for entry in explained["problems"][0]["candidates"]}
    assert kept[dropped["text"]]["status"] == "failed" and cause in kept[dropped["text"]]["reason"]
