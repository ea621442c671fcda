"""What the benchmarks of the networks share: fair timing, and a record of the result."""

import json
import platform
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

import torch

from pde_nn._files import write_bytes

ROOT = Path(__file__).resolve().parent.parent
RESULTS = ROOT / "benchmarks" / "results"
sys.path.append(str(ROOT))  # for the references that the tests keep


def median_times(sides, rounds, wait=lambda: None):
    """Milliseconds for each side. They take turns, so that a slow spell falls on all alike."""
    times = {name: [] for name in sides}
    for _ in range(rounds + 1):
        for name, run in sides.items():
            wait()
            began = time.perf_counter()
            run()
            wait()
            times[name].append(1000 * (time.perf_counter() - began))
    return {name: round(statistics.median(values[1:]), 2) for name, values in times.items()}


def over_seeds(values):
    deviation = statistics.stdev(values) if len(values) > 1 else 0.0
    return {"mean": round(statistics.mean(values), 2), "sd": round(deviation, 2), "each": values}


def record(name, result, folder=RESULTS, show=True):
    commit = subprocess.run(
        ["git", "rev-parse", "--short", "HEAD"], capture_output=True, text=True, check=False
    )
    capabilities = getattr(torch.cpu, "get_capabilities", dict)()
    report = {
        "format_version": 1,
        **result,
        "commit": commit.stdout.strip(),
        "hardware": capabilities.get("cpu_name", platform.machine()),
        **({"gpu": torch.cuda.get_device_name()} if torch.cuda.is_initialized() else {}),
        "threads": torch.get_num_threads(),
        "torch": torch.__version__,
    }
    text = json.dumps(report, indent=2, ensure_ascii=False)
    text = re.sub(r"\[\n[-\d\s.,e]+\]", lambda numbers: json.dumps(json.loads(numbers[0])), text)
    path = folder / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    write_bytes(path, (text + "\n").encode())
    if show:
        print(text)
