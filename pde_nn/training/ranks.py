"""The processes that share a run under `torchrun`. A lone process is the case of one rank."""

import atexit
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

Result = TypeVar("Result")


@dataclass(frozen=True)
class Ranks:
    index: int = 0
    count: int = 1

    @property
    def leads(self) -> bool:
        return self.index == 0

    def on_leader(self, work: Callable[[], Result]) -> Result:
        """Do `work` on rank 0 alone. Every rank gets its result, or its error."""
        if self.count == 1:
            return work()
        outcome: list[Any] = [None, None]
        if self.leads:
            try:
                outcome[0] = work()
            except Exception as error:
                outcome[1] = error
        dist.broadcast_object_list(outcome)
        if outcome[1] is not None:
            raise outcome[1]
        return outcome[0]

    def copy_from_leader(self, tensors: Iterable[Tensor]) -> None:
        if self.count > 1:
            for tensor in tensors:
                packed = tensor.detach().contiguous()
                dist.broadcast(packed, 0)
                tensor.detach().copy_(packed)

    def average(self, tensors: list[Tensor]) -> None:
        """Replace each tensor by its mean over the ranks, in one exchange."""
        if self.count == 1 or not tensors:
            return
        packed = torch.cat([tensor.reshape(-1) for tensor in tensors])
        dist.all_reduce(packed)
        means = (packed / self.count).split([tensor.numel() for tensor in tensors])
        for tensor, mean in zip(tensors, means, strict=True):
            tensor.copy_(mean.view(tensor.shape))


def join_ranks(device: torch.device) -> Ranks:
    """Join the process group that `torchrun` describes, or use the caller's own."""
    if int(os.environ.get("WORLD_SIZE", "1")) > 1 and not dist.is_initialized():
        if device.type == "cuda":
            torch.cuda.set_device(device)
        has_nccl = device.type == "cuda" and dist.is_nccl_available()  # Windows has none
        # The group stays open: torch cannot reliably form a second one in the same launch.
        dist.init_process_group("nccl" if has_nccl else "gloo")
        atexit.register(_leave)
    grouped = dist.is_available() and dist.is_initialized()
    return Ranks(dist.get_rank(), dist.get_world_size()) if grouped else Ranks()


def _leave() -> None:
    if dist.is_initialized():
        dist.destroy_process_group()
