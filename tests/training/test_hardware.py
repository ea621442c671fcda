"""What training asks of cuDNN, NCCL and compilers, and how it does without them."""

import pytest
import torch
import torch.distributed as dist

import pde_nn
from pde_nn.methods import ERM
from pde_nn.training.ranks import join_ranks
from tests.samples import bars


@pytest.mark.parametrize("repeatable", [False, True])
def test_convolutions_are_channels_last_and_tuned_for_the_run_alone(repeatable, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", repeatable)
    seen, conv2d = set(), torch.nn.functional.conv2d

    def watched(x, weight, *rest):
        layouts = (each.is_contiguous(memory_format=torch.channels_last) for each in (x, weight))
        seen.add((*layouts, torch.backends.cudnn.benchmark))
        return conv2d(x, weight, *rest)

    monkeypatch.setattr(torch.nn.functional, "conv2d", watched)
    pde_nn.train(bars(4), "resnet-small", epochs=1, progress=False)
    assert seen == {(True, True, not repeatable)}
    assert not torch.backends.cudnn.benchmark


@pytest.mark.parametrize(("has_nccl", "expected"), [(True, "nccl"), (False, "gloo")])
def test_gpus_without_nccl_share_a_run_over_gloo(has_nccl, expected, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)
    monkeypatch.setattr(dist, "is_nccl_available", lambda: has_nccl)
    monkeypatch.setattr(dist, "init_process_group", (chosen := []).append)
    join_ranks(torch.device("cuda", 0))
    assert chosen == [expected]


def test_a_missing_compiler_is_explained_before_a_run_is_replaced(monkeypatch, tmp_path):
    def backend(*_):
        raise RuntimeError("Cannot find a working triton installation.")

    options = {"method": ERM(), "epochs": 1, "out": tmp_path, "progress": False}
    pde_nn.train(bars(4), "resnet-small", **options)
    kept, compile_ = (tmp_path / "weights.safetensors").read_bytes(), torch.compile
    monkeypatch.setattr(torch, "compile", lambda function: compile_(function, backend=backend))
    with pytest.raises(ValueError, match=r"working triton.*Windows lacks. Omit compile"):
        pde_nn.train(bars(4), "resnet-small", compile=True, overwrite=True, **options)
    assert (tmp_path / "weights.safetensors").read_bytes() == kept
