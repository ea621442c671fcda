"""Checks a GPU against the CPU, measures its throughput, and writes one report to send us.

A check that fails is recorded, and the rest go on. With no GPU, it is rehearsed on the CPU.
"""

import argparse
import json
import platform
import subprocess
import sys
import warnings
from functools import partial
from importlib.metadata import version
from pathlib import Path

import gpu_measures as measures
import torch

import pde_nn
from pde_nn._hardware import choose_device

ROOT = Path(__file__).parents[1]
LINES_OF_TESTS = 200


def machine(device):
    facts = {
        "device": str(device),
        "system": platform.platform(),
        "python": platform.python_version(),
        "pde-nn": pde_nn.__version__,
        "threads": torch.get_num_threads(),
        **{name: version(name) for name in ("torch", "numpy", "numba")},
    }
    if device.type == "cuda":
        gpu = torch.cuda.get_device_properties(device)
        facts |= {"gpu": gpu.name, "capability": f"{gpu.major}.{gpu.minor}"}
        facts |= {"memory_gib": round(gpu.total_memory / 2**30), "cuda": torch.version.cuda}
        facts["cudnn"] = torch.backends.cudnn.version()
    return facts


def device_tests(device):
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", f"--device={device}"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, check=False)
    output = (done.stdout + done.stderr).decode(errors="replace").replace(str(Path.home()), "~")
    lines = output.splitlines()[-LINES_OF_TESTS if done.returncode else -1 :]
    return {"passed": not done.returncode, "output": lines}


def checks(device, size):
    found = {"tests": device_tests}
    for name in measures.MODELS:
        found[f"agreement of {name}"] = partial(measures.agreement, name)
        found[f"speed of {name}"] = partial(measures.throughput, name, size)
    for precision in ("auto", "float16") if device.type == "cuda" else ("auto",):
        found[f"learning in {precision} precision"] = partial(measures.learning, precision, size)
    for scheme in ("semi-lagrangian", "unsplit", "weno5", "central"):
        found[f"grid with {scheme}"] = partial(measures.grid, scheme, size)
    return found


def write_report(path, device, named_checks):
    """Written after each check, so that a crash leaves those before it. Returns the failed ones."""
    report = {"format_version": 1, "machine": machine(device), "finished": False, "checks": {}}
    for name, check in named_checks.items():
        print(f"{name}: ", end="", flush=True)
        try:
            result = check(device)
        except Exception as error:
            result = {"passed": False, "error": repr(error)}
        print(json.dumps(result))
        report["checks"][name] = result
        report["finished"] = len(report["checks"]) == len(named_checks)
        path.write_text(json.dumps(report, indent=2) + "\n", encoding="ascii")
    return [name for name, result in report["checks"].items() if not result["passed"]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="a word of their names, such as speed")
    parser.add_argument("--device", help="by default the GPU that torch finds")
    parser.add_argument("--small", action="store_true", help="too small to time anything")
    parser.add_argument("--out", type=Path, default=Path("gpu-report.json"))
    arguments = parser.parse_args()
    wanted = arguments.device or torch.accelerator.current_accelerator(check_available=True)
    if wanted is None:
        wanted, arguments.small = "cpu", True
        print(f"torch {torch.__version__} finds no GPU. If you have one, install a build for it.")
    try:
        device = choose_device(wanted)
    except ValueError as error:
        sys.exit(str(error))
    if device.type == "cuda":
        torch.cuda.set_device(device)
    warnings.simplefilter("ignore", UserWarning)
    size = measures.SMALL if arguments.small else measures.FULL
    chosen = {name: each for name, each in checks(device, size).items() if arguments.only in name}
    if not chosen:
        parser.error(f"{arguments.only!r} is in none of: {', '.join(checks(device, size))}")
    failed = write_report(arguments.out, device, chosen)
    print(f"Wrote {arguments.out}." + " No GPU was checked." * (device.type == "cpu"))
    sys.exit(f"Failed: {', '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    main()
