"""An accelerator that computes on the CPU, and is as strict as the real ones.

Like CUDA, it refuses to mix its tensors with the host's. Like Apple's MPS, it can lack float64. It
also notes each transfer, at which a real one waits. It has no autocast, and no kernel of a GPU's.
"""

from functools import cache, partial

import torch
from torch.utils import backend_registration

aten = torch.ops.aten
NAME, HOST = "emulated", torch.device("cpu")
HostGenerator = torch.Generator
COPIES = {aten.copy_, aten._to_copy}
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
VALUE_DEPENDENT = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class Backend(backend_registration._DummyBackendModule):
    """What `torch.cuda` is to CUDA. Its generator is apart from the host's, as a GPU's is."""

    def __init__(self):
        self.generator, self.has_float64 = HostGenerator(), False
        self.on_transfer = lambda description: None

    def is_available(self):
        return False  # to all but the tests that ask for it

    def manual_seed_all(self, seed):
        self.generator.manual_seed(seed)

    def get_rng_state(self, device=None):
        return self.generator.get_state()

    def set_rng_state(self, state, device=None):
        self.generator.set_state(state)

    def synchronize(self):
        self.on_transfer("read by synchronize")

    def get_amp_supported_dtype(self):
        return [torch.bfloat16, torch.float16]


BACKEND = Backend()


class Generator(HostGenerator):
    """Stands in for `torch.Generator`, which knows no back end that is written in Python."""

    def __new__(cls, device=HOST):
        return super().__new__(cls) if torch.device(device) != HOST else HostGenerator()

    def __init__(self, device):
        super().__init__()


class Emulated(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        layout = held.shape, held.stride(), held.storage_offset()
        tensor = cls._make_wrapper_subclass(cls, *layout, dtype=held.dtype, device=f"{NAME}:0")
        tensor.held = held
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return _run(operation, *args, **kwargs or {})

    def __repr__(self):
        return f"Emulated({self.held})"

    def tolist(self):
        return self.cpu().tolist()

    # With these two, `Module.to` swaps whole parameters, and not their data alone.
    def __tensor_flatten__(self):
        return ["held"], None

    @staticmethod
    def __tensor_unflatten__(inner, *_):
        return Emulated(inner["held"])


@cache
def register():
    """For the rest of the process, and before its first backward pass."""
    backend_registration._setup_privateuseone_for_python_backend(NAME, BACKEND)
    factories, copies = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")
    factories.fallback(_run, "PrivateUse1")
    factories.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
    # `torch.tensor` copies and reads without asking the subclass.
    unasked = aten.copy_.default, aten._local_scalar_dense.default
    # These would resize an empty tensor, whose wrapper would stay empty.
    resizing = aten.arange.default, aten.arange.start, aten.arange.start_step, aten.eye.default
    for operation in (*unasked, *resizing):
        copies.impl(operation, partial(_run, operation), "PrivateUse1")
    return factories, copies  # whose kernels last only as long as they do


def _run(operation, *args, **kwargs):
    given = {}

    def on_host(value):
        if isinstance(value, torch.Tensor):
            held = value.held if isinstance(value, Emulated) else value
            given[id(held)] = value
            return held
        return HOST if isinstance(value, torch.device) else value

    def on_device(value):
        if not isinstance(value, torch.Tensor):
            return value
        if value.dtype == torch.float64 and not BACKEND.has_float64:
            raise TypeError(f"{operation} gives float64, which this device lacks.")
        if kwargs.get("device") == HOST:
            return value
        # An operation in place returns the tensor that it was given.
        return given[id(value)] if id(value) in given else Emulated(value)

    host_args = _each(on_host, args)
    host_kwargs = {name: _each(on_host, value) for name, value in kwargs.items()}
    if strays := list(filter(_is_on_host, given.values())):
        _check_allowed(strays, operation, args)
    if operation.overloadpacket in COPIES | INDEXING or _tags(operation) & VALUE_DEPENDENT:
        for description in _transfers(operation, args, kwargs):
            BACKEND.on_transfer(description)
    if torch.Tag.nondeterministic_seeded in _tags(operation):
        return _each(on_device, _with_own_generator(operation, host_args, host_kwargs))
    return _each(on_device, operation(*host_args, **host_kwargs))


def _each(change, value):
    if isinstance(value, list | tuple):
        return type(value)([_each(change, item) for item in value])
    return change(value)


@cache
def _tags(operation):
    return set(operation.tags)


def _with_own_generator(operation, args, kwargs):
    outer = torch.get_rng_state()
    torch.set_rng_state(BACKEND.generator.get_state())
    try:
        return operation(*args, **kwargs)
    finally:
        BACKEND.generator.set_state(torch.get_rng_state())
        torch.set_rng_state(outer)


def _check_allowed(strays, operation, args):
    """A host's tensor may only be copied, be an index, or be read as a single number."""
    kind = operation.overloadpacket
    indices = args[1] if kind in INDEXING and isinstance(args[0], Emulated) else ()
    takes_numbers = torch.Tag.pointwise in _tags(operation) or kind in (*INDEXING, aten.fill_)
    for tensor in strays:
        is_written = operation._schema.is_mutable and tensor is args[0]
        is_number = takes_numbers and not tensor.ndim and not is_written
        if not (kind in COPIES or is_number or any(tensor is index for index in indices)):
            raise RuntimeError(f"{operation} was given tensors on both {NAME} and the CPU.")


def _transfers(operation, args, kwargs):
    kind = operation.overloadpacket
    if kind in COPIES:
        source = args[1] if kind is aten.copy_ else args[0]
        target = args[0].device if kind is aten.copy_ else kwargs.get("device", source.device)
        if source.device.type != target.type:
            yield "read by a copy" if target == HOST else "upload by a copy"
    elif kind in INDEXING:
        if any(index is not None and index.dtype == torch.bool for index in args[1]):
            yield "read to count a mask"
        if any(map(_is_on_host, args[1])):
            yield "upload of an index"
    elif not kwargs.get("output_size"):
        yield f"read by {operation}"


def _is_on_host(value):
    return isinstance(value, torch.Tensor) and not isinstance(value, Emulated)
