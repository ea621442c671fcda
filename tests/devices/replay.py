"""What a CUDA graph does, for any device."""

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode


class Recording(TorchDispatchMode):
    """Keeps the device's operations, with their numbers frozen and their tensors in place."""

    def __init__(self, device):
        super().__init__()
        self.device, self.calls = device, []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        if any(each.device.type == self.device.type for each in _tensors((args, result))):
            self.calls.append((operation, (args, kwargs or {}), result))
        return result

    @torch.no_grad()
    def replay(self):
        fresh = {}
        for operation, given, result in self.calls:
            args, kwargs = pytree.tree_map(lambda each: fresh.get(id(each), each), given)
            found = _tensors(operation(*args, **kwargs))
            fresh.update(zip(map(id, _tensors(result)), found, strict=True))


def _tensors(tree):
    return [leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, torch.Tensor)]
