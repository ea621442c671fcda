"""Two real processes over gloo."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import pde_nn
from tests.training.two_ranks import deterministic_run


@pytest.mark.slow
def test_two_processes_share_one_run(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launch += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    done = subprocess.run(
        [*launch, "-m", "tests.training.two_ranks", tmp_path],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        timeout=280,
    )
    assert done.returncode == 0, done.stderr
    first, second = (torch.load(tmp_path / f"rank{rank}.pt") for rank in (0, 1))

    epoch = torch.cat(first["batches"][:2] + second["batches"][:2])
    assert len(epoch) == len(epoch.unique(dim=0)) == 16
    assert not set(map(float, first["noise"])) & set(map(float, second["noise"]))
    for weights in (second["whole"], first["resumed"], pde_nn.load(tmp_path / "cut").state_dict()):
        torch.testing.assert_close(weights, first["whole"], rtol=0, atol=0)
    assert "already holds a run" in second["refusal"]

    alone = deterministic_run()
    torch.testing.assert_close(second["plain"], alone.model.state_dict())
    for key in ("task_loss", "validation_accuracy", "validation_loss"):
        assert second["history"][-1][key] == pytest.approx(alone.history[-1][key], rel=1e-4)

    assert len((tmp_path / "command" / "history.jsonl").read_text().splitlines()) == 2
    assert done.stdout.count("Test accuracy") == 1
