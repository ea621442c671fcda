"""A training step through `integrate` beside a bare loop, stock torchsde and diffrax; its memory.

With --compiled it times the compiled step, and diffrax if that is installed, which takes minutes.
"""

import math
import os
import sys
import tempfile
import time
from functools import partial
from importlib.util import find_spec

import torch
import torchsde
from common import median_times, record
from torch import nn
from torch.profiler import profile

import pde_nn

# XLA, too, approximates tanh and calls its kernels without Python.
COMPILE_OPTIONS = {"cpp_wrapper": True, "cpp.use_decompose_tanh": True}
LONG = (200, 2000)  # counts of steps at which only the compiling is timed


class Field(nn.Module):
    def __init__(self, convolutional):
        super().__init__()
        if convolutional:
            layers = [nn.Conv2d(32, 32, 3, padding=1), nn.Tanh(), nn.Conv2d(32, 32, 1)]
        else:
            layers = [nn.Linear(2, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 2)]
        self.net = nn.Sequential(*layers)

    def forward(self, t, h):
        return self.net(h + t)


def bare_loop(f, g, h, steps):
    for step in range(steps):
        t = step / steps
        h = h + f(t, h) / steps + g(t, h) * (torch.randn_like(h) * math.sqrt(1 / steps))
    return h


def stock(f, g, h, steps):
    class Equation:
        noise_type, sde_type = "diagonal", "ito"

        def f(self, t, flat):
            return f(t, flat.view_as(h)).flatten(1)

        def g(self, t, flat):
            return g(t, flat.view_as(h)).flatten(1)

    return torchsde.sdeint(Equation(), h.flatten(1), [0.0, 1.0], method="euler", dt=1 / steps)[-1]


def ours(f, g, h, steps, **options):
    return pde_nn.integrate(f, g, h, steps=steps, **options)


def problem(shape):
    torch.manual_seed(0)
    return Field(len(shape) == 4), Field(len(shape) == 4), torch.randn(shape)


def training_step(solve, shape, steps, **options):
    """The forward and backward pass."""
    f, g, h = problem(shape)
    parameters = [*f.parameters(), *g.parameters()]
    return lambda: torch.autograd.grad(solve(f, g, h, steps, **options).square().mean(), parameters)


def diffrax_steps(shape, steps):
    """The same step under `jax.jit`, which recomputes as little as diffrax allows.

    `diffrax` uses the library's own Brownian motion. `diffrax_tuned` draws all the noise first.
    """
    import diffrax
    import jax
    import lineax
    from jax import numpy as jnp

    jax.config.update("jax_cpu_enable_async_dispatch", False)
    f, g, h = problem(shape)
    weights = [
        [(jnp.array(each.weight.detach().T), jnp.array(each.bias.detach())) for each in net[::2]]
        for net in (f.net, g.net)
    ]

    def field(layers, t, x):
        x = x + t
        for weight, bias in layers[:-1]:
            x = jnp.tanh(x @ weight + bias)
        return x @ layers[-1][0] + layers[-1][1]

    def loss(weights, x, brownian):
        terms = diffrax.MultiTerm(
            diffrax.ODETerm(lambda t, x, w: field(w[0], t, x)),
            diffrax.ControlTerm(
                lambda t, x, w: lineax.DiagonalLinearOperator(field(w[1], t, x)), brownian
            ),
        )
        adjoint = diffrax.RecursiveCheckpointAdjoint(checkpoints=steps)
        solution = diffrax.diffeqsolve(
            terms, diffrax.Euler(), 0, 1, 1 / steps, x, weights, max_steps=steps, adjoint=adjoint
        )
        return jnp.mean(solution.ys**2)

    def through(normals):
        path = jnp.cumsum(jnp.concatenate([0 * normals[:1], normals]), 0) / math.sqrt(steps)
        return diffrax.LinearInterpolation(jnp.linspace(0, 1, steps + 1), path)

    def step_with(brownian):
        gradient = jax.jit(jax.grad(lambda w, x, key: loss(w, x, brownian(key))))
        return lambda: jax.block_until_ready(gradient(weights, x, key))

    x, key = jnp.array(h), jax.random.key(0)
    with torch.random.fork_rng():
        normals = jnp.array([torch.randn(shape).numpy() for _ in range(steps)])
    theirs, own = jax.jit(loss)(weights, x, through(normals)), ours(f, g, h, steps).square().mean()
    assert math.isclose(theirs, own.item(), rel_tol=1e-4), "The two sides solve different problems."
    return {
        "diffrax": step_with(partial(diffrax.VirtualBrownianTree, 0, 1, 0.5 / steps, shape)),
        "diffrax_tuned": step_with(lambda key: through(jax.random.normal(key, (steps, *shape)))),
    }


def compiled():
    torch.compiler.reset()
    return torch.compile(ours, fullgraph=True, dynamic=False, options=COMPILE_OPTIONS)


def compiled_steps(shape, steps):
    peers = diffrax_steps(shape, steps) if find_spec("diffrax") else {}
    solve = compiled()
    ways = {"compiled": {}, "unrolled": {"unroll": True}}
    return {name: training_step(solve, shape, steps, **way) for name, way in ways.items()} | peers


def seconds(step):
    began = time.perf_counter()
    step()
    return round(time.perf_counter() - began, 1)


def compare_times(shape, steps, rounds, compiled=True):
    sides = compiled_steps(shape, steps) if compiled else {}
    compile_seconds = {name: seconds(step) for name, step in sides.items()}
    for solve in (stock, ours, bare_loop):
        sides[solve.__name__] = training_step(solve, shape, steps)
    ms = median_times(sides, rounds)
    pairs = [
        ("ours", "stock"),
        ("ours", "bare_loop"),
        ("compiled", "diffrax"),
        ("compiled", "diffrax_tuned"),
        ("unrolled", "diffrax"),
    ]
    ratios = {f"{a}_over_{b}": round(ms[a] / ms[b], 3) for a, b in pairs if b in ms}
    return {"state": shape, "steps": steps, "ms": ms, **ratios, "compile_seconds": compile_seconds}


def peak_mebibytes(step):
    """The most that torch's allocator held at once, beyond what it held before."""
    with profile(profile_memory=True) as profiler:
        step()
    events = [e for e in profiler.profiler.kineto_results.events() if e.name() == "[memory]"]
    changes = torch.tensor([e.nbytes() for e in sorted(events, key=lambda e: e.start_ns())])
    return round(int(changes.cumsum(0).max()) / 2**20, 1)


def compare_defaults(shape, rounds):
    """A step that chooses its steps, over one that takes 32."""

    def solve(f, g, h, steps, noisy, **options):
        # Without noise, g's parameters get a gradient of 0.
        end = pde_nn.integrate(f, g if noisy else None, h, steps=steps, **options)
        return end if noisy else end + 0 * sum(each.sum() for each in g.parameters())

    sides = {
        "noisy": training_step(solve, shape, None, noisy=True),
        "seeded": training_step(solve, shape, None, noisy=True, seed=0),
        "noisy_32": training_step(solve, shape, 32, noisy=True),
        "flow": training_step(solve, shape, None, noisy=False),
        "flow_32": training_step(solve, shape, 32, noisy=False),
    }
    ms = median_times(sides, rounds)
    pairs = [("noisy", "noisy_32"), ("seeded", "noisy_32"), ("flow", "flow_32")]
    return {
        "state": shape,
        "ms": ms,
        **{f"{a}_over_{b}": round(ms[a] / ms[b], 2) for a, b in pairs},
    }


def compare_memory(shape, steps):
    sides = {
        name: training_step(ours, shape, steps, checkpoint=name == "checkpoint")
        for name in ("plain", "checkpoint")
    }
    ms = median_times(sides, 2)
    peak = {name: peak_mebibytes(step) for name, step in sides.items()}
    ratio = round(peak["checkpoint"] / peak["plain"], 3)
    return {"state": shape, "steps": steps, "peak_mib": peak, "memory_ratio": ratio, "ms": ms}


def use_one_core():
    torch.set_num_threads(1)
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    if hasattr(os, "sched_setaffinity"):  # XLA also runs independent operations side by side
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


if __name__ == "__main__":
    use_one_core()
    cases = [((32, 2), 20, 200), ((256, 2), 20, 100), ((4096, 2), 20, 15)]
    if "--compiled" in sys.argv:
        with tempfile.TemporaryDirectory() as empty_cache:
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = empty_cache
            times = [compare_times(*case) for case in cases]
            by_steps = {steps: seconds(training_step(compiled(), (32, 2), steps)) for steps in LONG}
        result = {"times": times, "compile_seconds_by_steps": by_steps, "options": COMPILE_OPTIONS}
        record("speed/compiled", result)
    else:
        defaults = [compare_defaults(shape, rounds // 3) for shape, _, rounds in cases]
        cases.append(((64, 32, 16, 16), 8, 10))
        times = [compare_times(*case, compiled=False) for case in cases]
        memory = compare_memory((16, 32, 16, 16), 64)
        record("speed/integration", {"times": times, "defaults": defaults, "memory": memory})
