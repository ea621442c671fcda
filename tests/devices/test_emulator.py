"""The emulated device catches each kind of fault."""

import subprocess
import sys

import pytest
import torch


@pytest.mark.parametrize(
    "mix",
    [
        lambda x: x + torch.ones(2),
        lambda x: torch.cat([x, torch.ones(2)]),
        lambda x: torch.ones(2)[x.long()],
        lambda x: torch.zeros(()).add_(x[0]),
        lambda x: torch.stack([x[0], torch.zeros(())]),
    ],
)
def test_devices_do_not_mix(mix, emulated):
    with pytest.raises(RuntimeError, match="both emulated and the CPU"):
        mix(torch.ones(2, device=emulated))


@pytest.mark.parametrize(
    "widen",
    [
        lambda x: x.double(),
        lambda x: torch.ones(2).double().to(x.device),
        lambda x: x.to("cpu", torch.float64),
    ],
)
def test_it_lacks_float64(widen, emulated):
    with pytest.raises(TypeError, match="float64"):
        widen(torch.ones(2, device=emulated))


@pytest.mark.parametrize(
    "wait",
    [
        lambda x: bool(x[0]),
        lambda x: x.tolist(),
        lambda x: x[x > 0],
        lambda x: x.nonzero(),
        lambda x: x[[0]],
        lambda x: x.new_tensor([1.0]),
    ],
)
def test_a_wait_fails_a_hot_loop(wait, emulated, never_waiting):
    x = torch.ones(2, device=emulated)
    with pytest.raises(pytest.fail.Exception, match="The host waits"), never_waiting():
        wait(x)


def test_the_tests_and_their_processes_see_no_gpu():
    script = "import os, sys; sys.exit(os.environ['CUDA_VISIBLE_DEVICES'] != '-1')"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
    assert not torch.cuda.is_available()
