"""benchmarks/networks.py, on a network that is small enough for any device."""

import argparse
import dataclasses
from unittest.mock import Mock

import network_contenders
import network_models
import networks
import pytest
import torch
from torch import nn


@pytest.mark.parametrize("trains", [False, True])
def test_a_wrong_contender_fails_its_row_and_has_no_ratio(trains, monkeypatch, tmp_path):
    tiny = network_models.Network(lambda: nn.Conv1d(2, 2, 1), (2, 4), (1,))
    monkeypatch.setitem(network_models.NETWORKS, "tiny", tiny)

    def with_other_weights(case):
        model = case.model()
        model.weight.neg_()
        return case.call_of(model)

    ways = network_contenders.WAYS
    monkeypatch.setitem(ways, "compile", ways["eager"])
    row = network_contenders.Row("tiny", 2, trains)
    arguments = argparse.Namespace(
        device="cpu",
        extent=None,
        ways=["backend", "eager", "compile"],
        tune_in_turn=False,
        untuned_accelerate=False,
    )
    results = []
    for make in (ways["eager"].make, with_other_weights):
        monkeypatch.setitem(ways, "backend", dataclasses.replace(ways["backend"], make=make))
        with torch.no_grad():
            found = networks.measure_row(row, arguments, tmp_path, Mock())
        results.append(dataclasses.asdict(row) | found)
    assert [len(networks.failures_of(each)) for each in results] == [0, 1]
    comparison = next(each for each in networks.COMPARISONS if each.trains == trains)
    assert "over 1 of 2 rows" in networks.table(comparison, results)


def test_the_faster_peer_counts():
    ways = {"backend": {"graph": 2}, "eager": {"graph": 9}, "compile": {"graph": 3}}
    result = {"network": "a", "batch": 1, "trains": False, "ways": ways}
    assert "| a | 1 | 2 | 9 | 3 | 1.50x |" in networks.table(networks.COMPARISONS[0], [result])


def test_a_training_steps_two_processes_give_one_result():
    rows = [network_contenders.Row("a", 1, trains) for trains in (False, True)]
    arguments = argparse.Namespace(ways=["eager", "backend", "provider"])
    shares = [
        dataclasses.asdict(row) | {"ways": dict.fromkeys(share.ways, place)}
        for row in rows
        for place, share in enumerate(networks.shares_of(row, arguments))
    ]
    inference, training = networks.joined(shares)
    assert inference["ways"] == {"eager": 0, "backend": 0, "provider": 0}
    assert training["ways"] == {"backend": 0, "eager": 1}
