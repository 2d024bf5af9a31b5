"""Giving a worker its GPU. Only workers come here: CUDA cannot be used in a fork of a process that has touched it."""

import os

import torch


def take_gpu(device: str, place: int) -> None:
    """For plain "cuda", hide all GPUs but one, chosen by the worker's place among those that run at once.

    So every run knows its GPU by the same name, and a snapshot can go on on another.
    """
    if device == "cuda" and (count := torch.cuda.device_count()) > 1:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        os.environ["CUDA_VISIBLE_DEVICES"] = visible.split(",")[place % count] if visible else str(place % count)


def gpu_name(device: str) -> str | None:
    return None if device == "cpu" else torch.cuda.get_device_name(device)
