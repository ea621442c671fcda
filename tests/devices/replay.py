"""What a CUDA graph does, for any device."""

from contextlib import nullcontext

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from tests.devices.emulator import NAME


class Graph(TorchDispatchMode):
    """Keeps the device's operations, with their numbers frozen and their tensors in place."""

    def __init__(self):
        super().__init__()
        self.calls, self.has_just_run = [], True

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        if any(each.device.type == NAME for each in _tensors((args, result))):
            self.calls.append((operation, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        # A real capture runs nothing, so this one stands for the first replay.
        for operation, args, kwargs, result in () if self.has_just_run else self.calls:
            found = _tensors(operation(*args, **kwargs))
            for kept, new in zip(_tensors(result), found, strict=True):
                if kept.held.data_ptr() != new.held.data_ptr():
                    kept.held.copy_(new.held)
        self.has_just_run = False


def emulate_graphs(monkeypatch):
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Graph)
    monkeypatch.setattr(torch.cuda, "graph", lambda graph, *_: graph)
    for name in ("Stream", "graph_pool_handle", "get_sync_debug_mode", "set_sync_debug_mode"):
        monkeypatch.setattr(torch.cuda, name, nullcontext)


def _tensors(tree):
    return [leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, torch.Tensor)]
