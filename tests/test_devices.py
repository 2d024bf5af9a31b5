"""Choosing a device. None of this needs a GPU; `rlcompare probe --device cuda` tests the adapters on one."""

import os

import pytest
import torch

from harness import plan
from rlcompare import InputError
from rlcompare.protocol.seeding import OwnGlobals
from rlcompare.runner.gpus import take_gpu


@pytest.mark.parametrize(
    ("algorithm", "env", "settings", "device"),
    [
        ("ppo", "CartPole-v1", {}, "cpu"),
        ("sac", "Pendulum-v1", {"hidden_sizes": [64, 64]}, "cpu"),
        ("sac", "Pendulum-v1", {"hidden_sizes": [1024, 1024]}, "cuda"),
        ("dqn", "PongNoFrameskip-v4", {}, "cuda"),
        ("a3c", "PongNoFrameskip-v4", {}, "cpu"),
    ],
)
def test_auto_takes_a_gpu_for_images_and_large_networks_in_all_libraries_alike(algorithm, env, settings, device):
    for has_gpu, expected in ((True, device), (False, "cpu")):
        entries = plan(algorithm, env, settings, device="auto", has_gpu=has_gpu).entries
        assert {entry.spec["device"] for entry in entries} == {expected}


def test_an_algorithm_that_cannot_use_a_gpu_is_refused_one():
    with pytest.raises(InputError, match="runs on the CPU only"):
        plan("a3c", "CartPole-v1", device="cuda")


@pytest.mark.parametrize(("visible", "taken"), [("", ["0", "1", "2", "0"]), ("5,7,2", ["5", "7", "2", "5"])])
def test_workers_are_spread_over_the_visible_gpus(monkeypatch, visible, taken):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    for place, expected in enumerate(taken):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        take_gpu("cuda", place)
        assert os.environ["CUDA_VISIBLE_DEVICES"] == expected


def test_an_environment_that_seeds_torch_disturbs_the_generator_of_no_gpu(monkeypatch):
    generators = (torch.Generator().manual_seed(1), torch.Generator().manual_seed(2))  # They stand in for two GPUs'.
    monkeypatch.setattr(torch.cuda, "default_generators", generators)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda.random, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda.random, "device_count", lambda: 2)
    with OwnGlobals(0):
        torch.cuda.manual_seed_all(7)
        assert [generator.initial_seed() for generator in generators] == [7, 7]
    assert [generator.initial_seed() for generator in generators] == [1, 2]
