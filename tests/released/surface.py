"""What a program can call. At a release, store it: python tests/released/surface.py > NAME.json"""

import dataclasses
import inspect
import json
from pkgutil import resolve_name

import typer

import pde_nn
from pde_nn.cli import app

MODULES = ("pde_nn.analyses", "pde_nn.augment", "pde_nn.methods")
# The reference documents these by their paths.
RETURNED = (
    "pde_nn.data.dataset.Data",
    "pde_nn.data.dataset.Schema",
    "pde_nn.data.dataset.Split",
    "pde_nn.evaluation.Metrics",
    "pde_nn.path_solver.PathEstimate",
    "pde_nn.robustness.Robustness",
    "pde_nn.solvers.measures.Smoothness",
    "pde_nn.solvers.sweeps.Sweep",
    "pde_nn.training.run.Run",
)


def parameters(function):
    """Each as [name, kind, default], with None for one that is required."""
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def members(kind):
    """The class's own public names, and those that it inherits within the package."""
    names = {f.name for f in dataclasses.fields(kind)} if dataclasses.is_dataclass(kind) else set()
    for base in kind.__mro__:
        if base.__module__.startswith("pde_nn"):
            names |= set(vars(base))
    found = {n: getattr(kind, n, None) for n in sorted(names) if n[0] != "_" or n == "__call__"}
    return {
        n: parameters(v) if inspect.isroutine(v) and callable(v) else None for n, v in found.items()
    }


def calls(paths):
    """The parameters at each path, or None for an attribute."""
    found = {}
    for path in paths:
        found[path] = parameters(value := resolve_name(path))
        if inspect.isclass(value):
            found |= {f"{path}.{name}": each for name, each in members(value).items()}
    return found


def commands():
    group = typer.main.get_command(app)
    return {
        name: {
            flag: {
                "default": str(p.default),
                "required": p.required,
                "switch": getattr(p, "is_flag", False),
                "repeats": p.multiple or p.nargs == -1,
            }
            for index, p in enumerate(command.params)
            for flag in ([*p.opts, *p.secondary_opts] if p.opts[0][0] == "-" else [str(index)])
        }
        for name, command in {"": group, **group.commands}.items()
    }


def surface():
    paths = [f"pde_nn.{name}" for name in pde_nn.__all__ if f"pde_nn.{name}" not in MODULES]
    paths += [f"{module}.{name}" for module in MODULES for name in resolve_name(module).__all__]
    return {"calls": calls([*paths, *RETURNED]), "commands": commands()}


if __name__ == "__main__":
    sections = (
        f'"{section}": {{\n'
        + ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
        + "\n}"
        for section, entries in surface().items()
    )
    print("{" + ",\n".join(sections) + "}")
