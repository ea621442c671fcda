"""Where the solver's benchmarks keep their results."""

import json
import os
import platform
import subprocess
from pathlib import Path

RESULTS = Path(__file__).parent / "results" / "solver"


def _machine():
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    command = ["git", "-C", Path(__file__).parent, "rev-parse", "--short", "HEAD"]
    return {
        "processor": models[0] if models else platform.processor(),
        "cores": os.cpu_count(),
        "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS"),
        "load": round(os.getloadavg()[0], 1),
        "python": platform.python_version(),
        "commit": subprocess.run(command, capture_output=True, text=True).stdout.strip(),
    }


def write_results(name, results):
    record = {"format_version": 1, "machine": _machine(), **results}
    rounded = json.loads(json.dumps(record), parse_float=lambda text: float(f"{float(text):.5g}"))
    RESULTS.mkdir(parents=True, exist_ok=True)
    text = json.dumps(rounded, indent=1, ensure_ascii=False)
    (RESULTS / f"{name}.json").write_text(text + "\n", encoding="utf-8")
